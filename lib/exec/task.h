/* SPDX-License-Identifier: MIT */
/* The tasks that move data. */
#ifndef CC_EXEC_TASK_H
#define CC_EXEC_TASK_H

#include "exec/run.h"
#include "reduce/fpmode.h"

/* log2 of the room that an element takes in a slot. */
static inline unsigned int cc_slot_shift(const struct cc_plan *plan,
					 const struct cc_reduction *reduction)
{
	return cc_stages_results(plan->algorithm) ? reduction->output_shift :
						    reduction->input_shift;
}

/* Runs a Memcpy or a Reduce_Inline on the plane's current slice. */
void cc_move(struct cc_run *run, unsigned int plane, const struct cc_task *task);

static inline void cc_fold_in_default_mode(cc_fold_fn kernel, const struct cc_fold *fold)
{
	unsigned long mode = cc_fp_enter();

	kernel(fold);
	cc_fp_leave(mode);
}

#endif
