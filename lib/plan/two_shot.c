// SPDX-License-Identifier: MIT
/*
 * Two-shot: rank r folds chunk r from all inputs, and in the same pass stores the result where
 * each peer will look for it. Two steps, and each rank moves 2 (n - 1) / n buffers: the minimum.
 * In a Reduce only the root is given the results.
 */
#include "plan/builder.h"

/*
 * Usually a result replaces the input in its slot. A quantized result is wider than its input, and
 * would pull more lines across than the input did, so it can go in a slot of the folding rank's.
 */
static struct cc_place result_box(const struct cc_plan *plan, unsigned int from, unsigned int to)
{
	if (plan->algorithm->both_lanes)
		return (struct cc_place){ .space = CC_SLOT, .lane = 1, .rank = from, .index = to };
	return cc_outbox(plan, to, from);
}

static void add_fold(struct cc_plan *plan)
{
	unsigned int me = plan->rank;

	cc_add_task(plan, CC_REDUCE_INLINE, me, true);
	for (unsigned int rank = 0; rank < plan->nranks; rank++) {
		if (rank == me)
			cc_add_own(plan, cc_input(me));
		else
			cc_add_received(plan, cc_offered(plan, rank, me));
	}
	if (cc_uses(plan->shape, CC_OUT, me))
		cc_add_destination(plan, cc_output(me));
}

void cc_build_two_shot(struct cc_plan *plan)
{
	unsigned int me = plan->rank, n = plan->nranks;

	plan->nchunks = n;
	for (unsigned int step = 1; step < n; step++)
		cc_add_offer(plan, (me + step) % n);
	cc_add_barrier(plan);

	add_fold(plan);
	for (unsigned int step = 1; step < n; step++)
		if (cc_uses(plan->shape, CC_OUT, (me + step) % n))
			cc_add_destination(plan, result_box(plan, me, (me + step) % n));

	cc_add_barrier(plan);
	if (cc_zero_copy(plan) || !cc_uses(plan->shape, CC_OUT, me))
		return;
	for (unsigned int step = 1; step < n; step++) {
		unsigned int chunk = (me + step) % n;

		cc_add_task(plan, CC_MEMCPY, chunk, true);
		cc_add_received(plan, result_box(plan, chunk, me));
		cc_add_destination(plan, cc_output(me));
	}
}

/* Zero-copy that only reads the peers' buffers: each rank fetches the others' results itself. */
void cc_build_two_shot_pulling(struct cc_plan *plan)
{
	unsigned int me = plan->rank, n = plan->nranks;

	plan->nchunks = n;
	cc_add_barrier(plan);
	add_fold(plan);
	cc_add_barrier(plan);
	for (unsigned int step = 1; step < n; step++) {
		unsigned int chunk = (me + step) % n;

		cc_add_task(plan, CC_MEMCPY, chunk, true);
		cc_add_received(plan, cc_output(chunk));
		cc_add_destination(plan, cc_output(me));
	}
	/* The caller may change its output as soon as the call returns. */
	cc_add_barrier(plan);
}
