// SPDX-License-Identifier: MIT
/*
 * Two-shot: rank r folds chunk r from all inputs, and in the same pass stores the result where
 * each peer will look for it. Two steps, and each rank moves 2 (n - 1) / n buffers: the minimum.
 */
#include "plan/builder.h"

void cc_build_two_shot(struct cc_plan *plan)
{
	unsigned int me = plan->rank, n = plan->nranks;

	plan->nchunks = n;
	for (unsigned int step = 1; step < n; step++)
		cc_add_offer(plan, (me + step) % n);
	cc_add_barrier(plan);

	cc_add_task(plan, CC_REDUCE_INLINE, me, true);
	for (unsigned int rank = 0; rank < n; rank++) {
		if (rank == me)
			cc_add_own(plan, cc_input(me));
		else
			cc_add_received(plan, cc_offered(plan, rank, me));
	}
	cc_add_destination(plan, cc_output(me));
	for (unsigned int step = 1; step < n; step++)
		cc_add_destination(plan, cc_outbox(plan, (me + step) % n, me));

	cc_add_barrier(plan);
	for (unsigned int step = 1; step < n; step++)
		cc_add_delivery(plan, (me + step) % n, NULL, 0);
}
