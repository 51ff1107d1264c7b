// SPDX-License-Identifier: MIT
/* Two-shot: each rank folds one chunk of all inputs, in rank order, and hands out the result. */
#include "plan/wide_builder.h"

static void add_scattering(struct cc_wide_plan *plan)
{
	unsigned int nranks = plan->topology->nranks;

	for (unsigned int step = 1; step < nranks; step++) {
		unsigned int to = (plan->rank + step) % nranks;

		cc_wide_add_send(plan, to, cc_chunks(cc_in_input(0), to, 1));
	}
	for (unsigned int step = 1; step < nranks; step++) {
		unsigned int from = (plan->rank + nranks - step) % nranks;

		cc_wide_add_receive(plan, from, cc_chunks(cc_collected(plan, from), plan->rank, 1));
	}
}

void cc_wide_build_two_shot(struct cc_wide_plan *plan)
{
	unsigned int nranks = plan->topology->nranks;
	bool receives = cc_uses(plan->shape, CC_OUT, plan->rank);
	struct cc_piece result = receives ? cc_in_output(0) : cc_in_scratch(nranks - 1);

	plan->nchunks = nranks;
	plan->scratch_chunks = nranks - 1 + cc_has(plan->shape, CC_ROOT_RECEIVES);
	result = cc_chunks(result, plan->rank, 1);
	add_scattering(plan);
	cc_wide_add_ordered_fold(plan, result);
	for (unsigned int step = 1; step < nranks; step++) {
		unsigned int to = (plan->rank + step) % nranks;

		if (cc_uses(plan->shape, CC_OUT, to))
			cc_wide_add_send(plan, to, result);
	}
	for (unsigned int step = 1; receives && step < nranks; step++) {
		unsigned int from = (plan->rank + nranks - step) % nranks;

		cc_wide_add_receive(plan, from, cc_chunks(cc_in_output(0), from, 1));
	}
}
