/* SPDX-License-Identifier: MIT */
/* Whether a large call can work on the ranks' own buffers, and where those are in this process. */
#ifndef CC_EXEC_PLACEMENT_H
#define CC_EXEC_PLACEMENT_H

#include "collective/run.h"

enum cc_verdict {
	CC_STAGE,
	CC_DIRECT,
	CC_CONFIRM, /* each rank has looked for loans or windows, and must say if it found them */
};

/* Fills in the run's own placement. */
void cc_place(struct cc_run *run);

/*
 * Once all headers are in, returns the verdict that every rank reaches, or an error. For CC_DIRECT
 * it has set @choice, the run's edges, and the peers' blocks from the end of the head.
 */
int cc_read_placements(struct cc_run *run, struct cc_choice *choice);

#endif
