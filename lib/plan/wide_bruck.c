// SPDX-License-Identifier: MIT
/*
 * Bruck's all-to-all, for small blocks: a block hops by each set bit of the distance that it has
 * to go, so a rank has 2 log2 n peers. A reduce-scatter then folds what has arrived, in rank order.
 */
#include "plan/wide_builder.h"

/* Where a rank holds the block that has @distance to go in all, and has come @covered of it. */
static struct cc_piece holding(const struct cc_wide_plan *plan, unsigned int distance,
			       unsigned int covered)
{
	unsigned int nranks = plan->topology->nranks;
	unsigned int sender = (plan->rank + nranks - distance) % nranks;

	if (!covered)
		return cc_in_input((plan->rank + distance) % nranks);
	/* One arrives while another leaves, so they take turns in two places. */
	if (covered < distance)
		return cc_raw_in_scratch(plan->scratch_chunks - 2 * distance +
					 __builtin_parity(covered));
	return cc_has(plan->shape, CC_FOLDS) ? cc_collected(plan, sender) : cc_in_output(sender);
}

void cc_wide_build_bruck(struct cc_wide_plan *plan)
{
	unsigned int nranks = plan->topology->nranks;
	bool folds = cc_has(plan->shape, CC_FOLDS);

	plan->scratch_chunks = (2 + folds) * (nranks - 1);
	for (unsigned int hop = 1; hop < nranks; hop *= 2) {
		for (unsigned int distance = hop; distance < nranks;
		     distance = (distance + 1) | hop)
			cc_wide_add_send(plan, (plan->rank + hop) % nranks,
					 holding(plan, distance, distance & (hop - 1)));
		for (unsigned int distance = hop; distance < nranks;
		     distance = (distance + 1) | hop)
			cc_wide_add_receive(plan, (plan->rank + nranks - hop) % nranks,
					    holding(plan, distance, distance & (2 * hop - 1)));
		cc_wide_end_step(plan);
	}
	if (folds)
		cc_wide_add_ordered_fold(plan, cc_in_output(0));
	else
		cc_wide_add_copy(plan, cc_in_input(plan->rank), cc_in_output(plan->rank));
}
