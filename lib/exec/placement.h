/* SPDX-License-Identifier: MIT */
/* Whether a large call can work on the ranks' own buffers, and where those are in this process. */
#ifndef CC_EXEC_PLACEMENT_H
#define CC_EXEC_PLACEMENT_H

#include "exec/run.h"

enum cc_verdict {
	CC_STAGE,
	CC_DIRECT,
	CC_CONFIRM, /* each rank has tried to map new loans, and must say whether it could */
};

/* Fills in the run's own placement. */
void cc_place(struct cc_run *run);

static inline bool cc_is_located(const struct cc_location *location)
{
	return location->window || location->loan.handle;
}

static inline bool cc_is_placed(const struct cc_placement *placement)
{
	return cc_is_located(&placement->side[0]) && cc_is_located(&placement->side[1]);
}

/*
 * Once all headers are in, returns the verdict that every rank reaches, or an error. For CC_DIRECT
 * it has set @choice, the run's edges, and the peers' buffers from the end of the head.
 */
int cc_read_placements(struct cc_run *run, struct cc_choice *choice);

#endif
