// SPDX-License-Identifier: MIT
/* Direct: every sender sends straight to every receiver, which folds in rank order. */
#include "plan/wide_builder.h"

static struct cc_piece block_to(const struct cc_wide_plan *plan, unsigned int peer)
{
	if (!cc_flows(plan->shape, plan->rank, peer))
		return cc_no_data();
	return cc_in_input(cc_block_for(plan->shape, CC_IN, peer));
}

static struct cc_piece block_from(const struct cc_wide_plan *plan, unsigned int peer)
{
	if (!cc_flows(plan->shape, peer, plan->rank))
		return cc_no_data();
	if (cc_has(plan->shape, CC_FOLDS))
		return cc_collected(plan, peer);
	return cc_in_output(cc_block_for(plan->shape, CC_OUT, peer));
}

/* Each rank starts at a different peer, and first hears from the one that started with it. */
static void add_sends(struct cc_wide_plan *plan)
{
	unsigned int nranks = plan->topology->nranks;

	for (unsigned int step = 1; step < nranks; step++) {
		unsigned int peer = (plan->rank + step) % nranks;

		cc_wide_add_send(plan, peer, block_to(plan, peer));
	}
}

static void add_receives(struct cc_wide_plan *plan)
{
	unsigned int nranks = plan->topology->nranks;

	for (unsigned int step = 1; step < nranks; step++) {
		unsigned int peer = (plan->rank + nranks - step) % nranks;

		cc_wide_add_receive(plan, peer, block_from(plan, peer));
	}
}

/* The root vouches for all, so that the others need no streams to one another. */
static void add_star(struct cc_wide_plan *plan)
{
	unsigned int root = plan->shape.root;

	if (plan->rank == root) {
		add_receives(plan);
		cc_wide_end_step(plan);
		add_sends(plan);
	} else {
		cc_wide_add_send(plan, root, block_to(plan, root));
		cc_wide_add_receive(plan, root, block_from(plan, root));
	}
}

void cc_wide_build_direct(struct cc_wide_plan *plan)
{
	bool folds = cc_has(plan->shape, CC_FOLDS);

	plan->scratch_chunks = folds ? plan->topology->nranks - 1 : 0;
	if (cc_has(plan->shape, CC_ROOT_SENDS | CC_ROOT_RECEIVES) && plan->topology->nranks > 2) {
		add_star(plan);
	} else {
		add_sends(plan);
		add_receives(plan);
	}
	if (folds && cc_uses(plan->shape, CC_OUT, plan->rank))
		cc_wide_add_ordered_fold(plan, cc_in_output(0));
	else if (cc_flows(plan->shape, plan->rank, plan->rank))
		cc_wide_add_copy(plan, block_to(plan, plan->rank), block_from(plan, plan->rank));
}
