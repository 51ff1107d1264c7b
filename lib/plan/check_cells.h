/* SPDX-License-Identifier: MIT */
/*
 * The checker's cells. The tasks that follow an arrival belong to the group. They must be the same
 * in all of its ranks' plans, and touch only cells, so it does not matter which rank comes last.
 */
#ifndef CC_PLAN_CHECK_CELLS_H
#define CC_PLAN_CHECK_CELLS_H

#include "plan/check_knowledge.h"
#include "plan/check_memory.h"
#include "plan/plan.h"

/* It starts as zeros. */
struct cc_checked_cell {
	struct cc_memory memory;
	bool sealed; /* it has been handed on, and may now be read but not written */
	unsigned int arrivals;
	struct cc_knowledge *knowledge; /* of all that have arrived */
	const struct cc_plan *plan; /* of the first, with its arrival */
	const struct cc_task *task;
};

/* @cells has two for each rank. These return -EPROTO or -ENOMEM, or as they say. */
/* Returns whether this is the last arrival, which then learns what all the others knew. */
int cc_check_arrival(struct cc_checked_cell *cells, const struct cc_plan *plan,
		     const struct cc_task *task, struct cc_knowledge **knowledge);
/* Returns 0. @writable is the cell of the rank, or of the group whose tasks it is doing. */
int cc_check_cell_use(const struct cc_checked_cell *cells, const struct cc_plan *plan,
		      const struct cc_operand *operand, const struct cc_operand *writable,
		      const struct cc_knowledge *knowledge);
void cc_free_checked_cells(struct cc_checked_cell *cells, unsigned int nranks);

#endif
