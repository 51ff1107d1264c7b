/* SPDX-License-Identifier: MIT */
/* A collective from the start of its turn to the end: all of its exchanges and runs, resumably. */
#ifndef CC_EXEC_COLLECTIVE_H
#define CC_EXEC_COLLECTIVE_H

#include "collective/run.h"

/* How far a quantized sum has got, in elements. */
struct cc_band {
	size_t column;
	size_t row;
};

struct cc_progress {
	struct cc_call *call;
	enum {
		CC_COUNTING,
		CC_SHARING_SCALES, /* across hosts */
		CC_RUNNING,
		CC_ENDED,
		CC_STARVED /* of memory, so the communicator has ended */
	} stage;
	struct cc_band at;
	struct cc_call band;
	bool new_scales;
	struct cc_run run;
};

/* The call gets its turn here, and if it is uneven its count. */
void cc_collective_start(struct cc_progress *progress, struct cc_comm *comm, struct cc_call *call,
			 struct cc_obstacles *obstacles);
/* Returns 0, CC_BLOCKED or an error. */
int cc_collective_step(struct cc_progress *progress);
/* Follows any error, its own or another operation's. */
__cold void cc_collective_abandon(struct cc_progress *progress, int err);

/* All three, with waits between the steps. */
int cc_execute(struct cc_comm *comm, struct cc_call *call);

/* Moves on to the next piece of a quantized call that is not empty, if there is one. */
bool cc_next_band(struct cc_progress *progress);

/* Across hosts these two start a run aside, or return false if there is no memory for it. */
bool cc_post_scales(struct cc_progress *progress);

/* An uneven call's first exchange: each pair compares counts, and all learn the largest. */
bool cc_post_counts(struct cc_run *run, struct cc_call *call);
int cc_read_counts(struct cc_comm *comm, struct cc_call *call);

#endif
