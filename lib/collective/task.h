/* SPDX-License-Identifier: MIT */
/* The tasks that move data. */
#ifndef CC_EXEC_TASK_H
#define CC_EXEC_TASK_H

#include "collective/run.h"

/* log2 of the room that an element takes in a slot. */
static inline unsigned int cc_slot_shift(const struct cc_plan *plan, const struct cc_call *call)
{
	return call->shift[cc_stages_results(plan->algorithm) ? CC_OUT : CC_IN];
}

/* Runs a Memcpy or a Reduce_Inline on the plane's current slice, or gives it to an engine. */
void cc_move(struct cc_run *run, unsigned int plane, const struct cc_task *task);

/* Once the headers are in: takes this rank's table of scales for each peer's that equals it. */
void cc_merge_scales(struct cc_comm *comm, const struct cc_call *band);

/* Waits for the copies that engines were given. A step: it returns 0, CC_BLOCKED or an error. */
int cc_settle_copies(struct cc_run *run);

#endif
