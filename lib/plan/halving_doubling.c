// SPDX-License-Identifier: MIT
/*
 * Recursive halving, then doubling (Rabenseifner). Among a core of 2^k ranks, partners at distance
 * 2^(k-1), ..., 2, 1 split the chunks that they still hold, and the results retrace those steps:
 * the minimum of bytes in 2k steps. Rank 2^k + r, if there is one, hands all of its input to rank r
 * first and gets the result from it last.
 */
#include "plan/builder.h"

#define MAX_CHILDREN 17

static bool has_extra(const struct cc_plan *plan, unsigned int rank)
{
	return rank + plan->nchunks < plan->nranks;
}

/* Whether a rank has folded nothing yet when it meets its partner at @distance. */
static bool is_fresh(const struct cc_plan *plan, unsigned int rank, unsigned int distance)
{
	return distance == plan->nchunks / 2 && !has_extra(plan, rank);
}

/* The first of the @distance chunks that a rank keeps at that step. */
static unsigned int first_kept(unsigned int rank, unsigned int distance)
{
	return rank & ~(distance - 1);
}

/* The ranks whose terms this one took at @distance or before. */
static unsigned int list_children(const struct cc_plan *plan, unsigned int distance,
				  unsigned int children[MAX_CHILDREN])
{
	unsigned int count = 0;

	for (; distance < plan->nchunks; distance *= 2)
		children[count++] = plan->rank ^ distance;
	if (has_extra(plan, plan->rank))
		children[count++] = plan->rank + plan->nchunks;
	return count;
}

static void build_extra(struct cc_plan *plan)
{
	unsigned int partner = plan->rank - plan->nchunks;

	for (unsigned int chunk = 0; chunk < plan->nchunks; chunk++)
		cc_add_offer(plan, chunk);
	cc_add_notify(plan, CC_NOTIFY_RECORD, partner);
	cc_add_notify(plan, CC_NOTIFY_WAIT, partner);
	for (unsigned int chunk = 0; chunk < plan->nchunks; chunk++)
		cc_add_delivery(plan, chunk, NULL, 0);
}

static void take_extra(struct cc_plan *plan)
{
	unsigned int me = plan->rank, extra = me + plan->nchunks;

	cc_add_notify(plan, CC_NOTIFY_WAIT, extra);
	for (unsigned int chunk = 0; chunk < plan->nchunks; chunk++) {
		cc_add_task(plan, CC_REDUCE_INLINE, chunk, false);
		cc_add_own(plan, cc_input(me));
		cc_add_received(plan, cc_offered(plan, extra, chunk));
		cc_add_destination(plan, cc_outbox(plan, me, chunk));
	}
}

static void halve(struct cc_plan *plan, unsigned int distance)
{
	unsigned int me = plan->rank, partner = me ^ distance;
	unsigned int children[MAX_CHILDREN], nchildren = list_children(plan, 1, children);

	if (is_fresh(plan, me, distance))
		for (unsigned int i = 0; i < distance; i++)
			cc_add_offer(plan, first_kept(partner, distance) + i);
	cc_add_notify(plan, CC_NOTIFY_RECORD, partner);
	cc_add_notify(plan, CC_NOTIFY_WAIT, partner);
	for (unsigned int i = 0; i < distance; i++) {
		unsigned int chunk = first_kept(me, distance) + i;

		cc_add_task(plan, CC_REDUCE_INLINE, chunk, distance == 1);
		cc_add_own(plan, is_fresh(plan, me, distance) ? cc_input(me) :
								cc_outbox(plan, me, chunk));
		cc_add_received(plan, is_fresh(plan, partner, distance) ?
					      cc_offered(plan, partner, chunk) :
					      cc_outbox(plan, partner, chunk));
		cc_add_destination(plan,
				   distance == 1 ? cc_output(me) : cc_outbox(plan, me, chunk));
	}
	for (unsigned int i = 0; distance == 1 && i < nchildren; i++)
		cc_add_destination(plan, cc_outbox(plan, children[i], me));
}

static void double_up(struct cc_plan *plan, unsigned int distance)
{
	unsigned int partner = plan->rank ^ distance;
	unsigned int children[MAX_CHILDREN];
	unsigned int nchildren = list_children(plan, 2 * distance, children);

	cc_add_notify(plan, CC_NOTIFY_RECORD, partner);
	cc_add_notify(plan, CC_NOTIFY_WAIT, partner);
	for (unsigned int i = 0; i < distance; i++)
		cc_add_delivery(plan, first_kept(partner, distance) + i, children, nchildren);
}

void cc_build_halving_doubling(struct cc_plan *plan)
{
	if (plan->nranks == 1) {
		cc_build_two_shot(plan);
		return;
	}
	plan->nchunks = rounddown_pow_of_two(plan->nranks);
	if (plan->rank >= plan->nchunks) {
		build_extra(plan);
		return;
	}
	if (has_extra(plan, plan->rank))
		take_extra(plan);
	for (unsigned int distance = plan->nchunks / 2; distance; distance /= 2)
		halve(plan, distance);
	for (unsigned int distance = 1; distance < plan->nchunks; distance *= 2)
		double_up(plan, distance);
	if (has_extra(plan, plan->rank))
		cc_add_notify(plan, CC_NOTIFY_RECORD, plan->rank + plan->nchunks);
}
