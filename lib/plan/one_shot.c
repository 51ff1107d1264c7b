// SPDX-License-Identifier: MIT
/*
 * One-shot: each receiver takes what it needs from every sender, in one step. That serves every
 * pattern. It moves the minimum for all but AllReduce, where each rank reads (n - 1) buffers.
 */
#include "plan/builder.h"

typedef struct cc_place (*find_fn)(const struct cc_plan *plan, unsigned int sender);

static bool is_sender(const struct cc_plan *plan)
{
	return cc_uses(plan->shape, CC_IN, plan->rank);
}

static bool is_receiver(const struct cc_plan *plan)
{
	return cc_uses(plan->shape, CC_OUT, plan->rank);
}

static bool has_readers(const struct cc_plan *plan)
{
	if (cc_has(plan->shape, CC_PREFIX))
		return plan->rank + 1 < plan->nranks;
	if (cc_has(plan->shape, CC_ROOT_RECEIVES))
		return !is_receiver(plan);
	return is_sender(plan) && plan->nranks > 1;
}

static bool copies_to_itself(const struct cc_plan *plan)
{
	return is_sender(plan) && is_receiver(plan) && !cc_has(plan->shape, CC_FOLDS);
}

static struct cc_place block_to(const struct cc_plan *plan, unsigned int from, unsigned int to)
{
	struct cc_place place = cc_input(from);

	place.index = cc_block_for(plan->shape, CC_IN, to);
	return place;
}

static struct cc_place block_from(const struct cc_plan *plan, unsigned int from)
{
	struct cc_place place = cc_output(plan->rank);

	place.index = cc_block_for(plan->shape, CC_OUT, from);
	return place;
}

/* Begins the task that stages this rank's one block. Returns whether it makes the own copy too. */
static bool begin_staging(struct cc_plan *plan)
{
	bool own = copies_to_itself(plan) && plan->algorithm->path == CC_STAGED;

	cc_add_task(plan, CC_MEMCPY, 0, own);
	cc_add_own(plan, cc_input(plan->rank));
	if (own)
		cc_add_destination(plan, block_from(plan, plan->rank));
	return own;
}

static void add_fold(struct cc_plan *plan, find_fn find)
{
	unsigned int nterms = cc_count_terms(plan->shape, plan->rank, plan->nranks);

	cc_add_task(plan, CC_REDUCE_INLINE, 0, true);
	for (unsigned int rank = 0; rank < nterms; rank++) {
		if (rank == plan->rank)
			cc_add_own(plan, block_to(plan, rank, rank));
		else
			cc_add_received(plan, find(plan, rank));
	}
	cc_add_destination(plan, cc_output(plan->rank));
}

static void add_copies(struct cc_plan *plan, find_fn find)
{
	for (unsigned int step = 1; step < plan->nranks; step++) {
		unsigned int sender = (plan->rank + plan->nranks - step) % plan->nranks;

		if (!cc_uses(plan->shape, CC_IN, sender))
			continue;
		cc_add_task(plan, CC_MEMCPY, 0, true);
		cc_add_received(plan, find(plan, sender));
		cc_add_destination(plan, block_from(plan, sender));
	}
}

static void add_exchange(struct cc_plan *plan, find_fn find, bool own_copy_made)
{
	cc_add_rings(plan);
	/* While the rings are on their way. */
	if (copies_to_itself(plan) && !own_copy_made) {
		cc_add_task(plan, CC_MEMCPY, 0, true);
		cc_add_own(plan, block_to(plan, plan->rank, plan->rank));
		cc_add_destination(plan, block_from(plan, plan->rank));
	}
	cc_add_waits(plan);
	if (is_receiver(plan))
		(cc_has(plan->shape, CC_FOLDS) ? add_fold : add_copies)(plan, find);
}

static struct cc_place pushed(const struct cc_plan *plan, unsigned int from, unsigned int to)
{
	return (struct cc_place){ .space = plan->algorithm->path == CC_FUSED ? CC_MAIL : CC_SLOT,
				  .raw = true,
				  .rank = from,
				  .index = to };
}

static struct cc_place pushed_here(const struct cc_plan *plan, unsigned int sender)
{
	return pushed(plan, sender, plan->rank);
}

/* A copy for each peer. It costs stores, but each line has one reader, who writes it next. */
void cc_build_one_shot_pushed(struct cc_plan *plan)
{
	bool each = cc_has(plan->shape, CC_SENDS_EACH), own_copy_made = false;

	plan->nchunks = 1;
	if (has_readers(plan) && !each)
		own_copy_made = begin_staging(plan);
	for (unsigned int step = 1; has_readers(plan) && step < plan->nranks; step++) {
		unsigned int peer = (plan->rank + step) % plan->nranks;

		if (!cc_flows(plan->shape, plan->rank, peer))
			continue;
		if (each) {
			cc_add_task(plan, CC_MEMCPY, 0, false);
			cc_add_own(plan, block_to(plan, plan->rank, peer));
		}
		cc_add_destination(plan, pushed(plan, plan->rank, peer));
	}
	add_exchange(plan, pushed_here, own_copy_made);
}

static struct cc_place shared_by(const struct cc_plan *plan, unsigned int sender)
{
	if (cc_zero_copy(plan))
		return block_to(plan, sender, plan->rank);
	return cc_offered(plan, sender, sender);
}

/* One copy that all peers read, or with zero-copy the input itself. */
void cc_build_one_shot_shared(struct cc_plan *plan)
{
	bool own_copy_made = false;

	plan->nchunks = 1;
	if (has_readers(plan) && !cc_zero_copy(plan)) {
		own_copy_made = begin_staging(plan);
		cc_add_destination(plan, shared_by(plan, plan->rank));
	}
	add_exchange(plan, shared_by, own_copy_made);
	/* The caller may change its input as soon as the call returns. */
	if (cc_zero_copy(plan))
		cc_add_barrier(plan);
}
