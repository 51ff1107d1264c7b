/* SPDX-License-Identifier: MIT */
/*
 * Whether a large call can work on the ranks' own buffers, and where those are in this process.
 * Each rank posts its placement for its host, and all ranks then take the maximum of their surveys.
 * That also makes them agree on the call before any touches a peer's buffer.
 */
#ifndef CC_COLLECTIVE_PLACEMENT_H
#define CC_COLLECTIVE_PLACEMENT_H

#include "collective/slice.h"

struct cc_survey {
	uint64_t unplaced; /* peers cannot reach all that they need */
	uint64_t head; /* the elements at a block's ends that they cannot map */
	uint64_t tail;
};

struct cc_zero_copy {
	struct cc_survey survey;
	const struct cc_window *windows[2]; /* that the call uses the views of */
	enum cc_reach reach;
	bool in_place; /* on some rank */
	bool offloads; /* on this one */
	bool in_doubt; /* some rank may not have found all buffers, so a second survey must say */
};

/* Whether a survey could find anything. It is the same on all ranks. */
bool cc_may_be_placed(const struct cc_executor *executor);
/* Posts this rank's placement, and fills in its survey and its windows. */
void cc_place(struct cc_executor *executor, const struct cc_call *call,
	      struct cc_zero_copy *zero_copy);
/*
 * For a call that all ranks have placed. Finds the peers' buffers and fills in the rest. The survey
 * is then this rank's second. Returns 0 or an error.
 */
int cc_read_placements(struct cc_executor *executor, const struct cc_call *call,
		       struct cc_zero_copy *zero_copy);
/* After a second survey that has failed. */
void cc_cache_forget(struct cc_transport *transport);

#endif
