/* SPDX-License-Identifier: MIT */
/* A collective from the start of its turn to the end: all of its runs, resumably. */
#ifndef CC_COLLECTIVE_COLLECTIVE_H
#define CC_COLLECTIVE_COLLECTIVE_H

#include "collective/placement.h"
#include "collective/scales.h"

struct cc_progress {
	struct cc_call *call;
	/* What its run is for. */
	enum {
		CC_UNBEGUN,
		CC_COUNTING,
		CC_SHARING_SCALES, /* across hosts */
		CC_SURVEYING,
		CC_CONFIRMING,
		CC_RUNNING,
		CC_ENDED,
	} stage;
	bool ends_turn; /* unlike the gathers of set-up */
	bool in_windows;
	const struct cc_call *current; /* the call, or its band */
	struct cc_choice choice;
	struct cc_run run;
	struct cc_zero_copy zero_copy;
	struct cc_call aside; /* what the ranks tell each other before the data */
	struct cc_band band;
};

/* The call gets its turn here. It must stay until it has ended, and may be changed. */
void cc_collective_start(struct cc_progress *progress, struct cc_comm *comm, struct cc_call *call,
			 struct cc_obstacles *obstacles);
/* Returns 0, CC_BLOCKED or an error. */
int cc_collective_step(struct cc_progress *progress);
/* Follows any error, its own or another operation's. Returns what the call is to return. */
__cold int cc_collective_abandon(struct cc_progress *progress, int err);
/* All three, with waits between the steps. */
int cc_execute(struct cc_comm *comm, struct cc_call *call);

/* Whether a collective that has started may use its peers' parts of @window. */
static inline bool cc_collective_uses(const struct cc_progress *progress,
				      const struct cc_window *window)
{
	return progress->zero_copy.windows[CC_IN] == window ||
	       progress->zero_copy.windows[CC_OUT] == window;
}

/* These are for set-up, and leave the turn open. A barrier, which cc_collective_step() takes on: */
void cc_start_arrivals(struct cc_progress *progress, struct cc_comm *comm,
		       const struct cc_signature *call, struct cc_obstacles *obstacles);
/* Gives each rank every rank's @size bytes. With none it is a barrier. */
int cc_gather(struct cc_comm *comm, enum cc_collective collective, const void *mine, void *all,
	      size_t size);

#endif
