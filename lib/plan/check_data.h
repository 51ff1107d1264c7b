/* SPDX-License-Identifier: MIT */
/* What the checker's copies and folds do to symbolic data, and what a call's result must be. */
#ifndef CC_PLAN_CHECK_DATA_H
#define CC_PLAN_CHECK_DATA_H

#include "plan/check_memory.h"
#include "plan/plan.h"

/* An operand, and the memory that it names. */
struct cc_view {
	const struct cc_operand *operand;
	struct cc_memory *memory;
};

/* For operands in the same memory. */
bool cc_operands_overlap(const struct cc_operand *a, const struct cc_operand *b);

/* These return 0, -ENOMEM, or -EPROTO with a sentence that names no rank or task. */
int cc_fill_input(const struct cc_plan *plan, struct cc_memory *input);
int cc_copy_data(struct cc_view from, struct cc_view to);
/* Gives the result, in no place yet. */
int cc_fold_data(const struct cc_plan *plan, const struct cc_task *task,
		 const struct cc_view *sources, struct cc_extent *result);
int cc_store_data(struct cc_extent extent, struct cc_view to);
/* @sum is that of cc_expected_sums(), if the pattern folds. */
int cc_check_output(const struct cc_plan *plan, const struct cc_memory *output, uint64_t sum);

/* Sets each rank's sum from the definition of the order, and not as the plans find it. */
int cc_expected_sums(const struct cc_plan *plan, uint64_t *sums);

#endif
