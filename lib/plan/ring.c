// SPDX-License-Identifier: MIT
/*
 * Ring: chunk c starts at rank c + 1 and gathers a term at each rank on its way round to rank c.
 * The result goes back the way that it came, so each slot returns to its holder. A rank moves the
 * minimum of bytes and talks to its two neighbours only, in 2 (n - 1) steps.
 */
#include "plan/builder.h"

void cc_build_ring(struct cc_plan *plan)
{
	unsigned int me = plan->rank, n = plan->nranks;
	unsigned int next = (me + 1) % n, previous = (me + n - 1) % n;

	if (n == 1) {
		cc_build_two_shot(plan);
		return;
	}
	plan->nchunks = n;
	cc_add_offer(plan, previous);
	for (unsigned int step = 1; step < n; step++) {
		unsigned int chunk = (previous + n - step) % n;

		cc_add_notify(plan, CC_NOTIFY_RECORD, next);
		cc_add_notify(plan, CC_NOTIFY_WAIT, previous);
		cc_add_task(plan, CC_REDUCE_INLINE, chunk, chunk == me);
		cc_add_received(plan, step == 1 ? cc_offered(plan, previous, chunk) :
						  cc_outbox(plan, previous, chunk));
		cc_add_own(plan, cc_input(me));
		if (chunk == me)
			cc_add_destination(plan, cc_output(me));
		cc_add_destination(plan, cc_outbox(plan, chunk == me ? previous : me, chunk));
	}
	for (unsigned int step = 1; step < n; step++) {
		unsigned int chunk = (me + step) % n;

		cc_add_notify(plan, CC_NOTIFY_RECORD, previous);
		cc_add_notify(plan, CC_NOTIFY_WAIT, next);
		cc_add_delivery(plan, chunk, &previous, chunk != previous);
	}
}
