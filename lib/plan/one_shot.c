// SPDX-License-Identifier: MIT
/* One-shot: every rank folds everything. One step, but each rank reads (n - 1) buffers. */
#include "plan/builder.h"

static void add_fold(struct cc_plan *plan,
		     struct cc_place (*find)(const struct cc_plan *plan, unsigned int peer))
{
	cc_add_task(plan, CC_REDUCE_INLINE, 0, true);
	for (unsigned int rank = 0; rank < plan->nranks; rank++) {
		if (rank == plan->rank)
			cc_add_own(plan, cc_input(rank));
		else
			cc_add_received(plan, find(plan, rank));
	}
	cc_add_destination(plan, cc_output(plan->rank));
}

static struct cc_place pushed(const struct cc_plan *plan, unsigned int from, unsigned int to)
{
	return (struct cc_place){ .space = plan->algorithm->path == CC_FUSED ? CC_MAIL : CC_SLOT,
				  .raw = true,
				  .rank = from,
				  .index = to };
}

static struct cc_place pushed_here(const struct cc_plan *plan, unsigned int peer)
{
	return pushed(plan, peer, plan->rank);
}

/* A copy for each peer. It costs stores, but each line has one reader, who writes it next. */
void cc_build_one_shot_pushed(struct cc_plan *plan)
{
	plan->nchunks = 1;
	if (plan->nranks > 1) {
		cc_add_task(plan, CC_MEMCPY, 0, false);
		cc_add_own(plan, cc_input(plan->rank));
	}
	for (unsigned int step = 1; step < plan->nranks; step++)
		cc_add_destination(plan,
				   pushed(plan, plan->rank, (plan->rank + step) % plan->nranks));
	cc_add_barrier(plan);
	add_fold(plan, pushed_here);
}

static struct cc_place shared_by(const struct cc_plan *plan, unsigned int peer)
{
	return cc_offered(plan, peer, peer);
}

/* One copy that all peers read, or with zero-copy the input itself. */
void cc_build_one_shot_shared(struct cc_plan *plan)
{
	plan->nchunks = 1;
	if (plan->nranks > 1 && !cc_zero_copy(plan)) {
		cc_add_task(plan, CC_MEMCPY, 0, false);
		cc_add_own(plan, cc_input(plan->rank));
		cc_add_destination(plan, shared_by(plan, plan->rank));
	}
	cc_add_barrier(plan);
	add_fold(plan, shared_by);
	/* The caller may change its input as soon as the call returns. */
	if (cc_zero_copy(plan))
		cc_add_barrier(plan);
}
