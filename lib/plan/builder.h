/* SPDX-License-Identifier: MIT */
/* The words that algorithms write plans in. Sources are given before destinations. */
#ifndef CC_PLAN_BUILDER_H
#define CC_PLAN_BUILDER_H

#include "plan/plan.h"

void cc_add_task(struct cc_plan *plan, enum cc_task_kind kind, unsigned int chunk, bool final);
/* A source that this rank wrote, and one that a peer did. */
void cc_add_own(struct cc_plan *plan, struct cc_place place);
void cc_add_received(struct cc_plan *plan, struct cc_place place);
void cc_add_destination(struct cc_plan *plan, struct cc_place place);

void cc_add_notify(struct cc_plan *plan, enum cc_task_kind kind, unsigned int peer);
/* For every peer. A barrier is the one and then the other. */
void cc_add_rings(struct cc_plan *plan);
void cc_add_waits(struct cc_plan *plan);
void cc_add_barrier(struct cc_plan *plan);

static inline bool cc_zero_copy(const struct cc_plan *plan)
{
	return plan->algorithm->path == CC_ZERO_COPY;
}

static inline struct cc_place cc_input(unsigned int rank)
{
	return (struct cc_place){ .space = CC_INPUT, .rank = rank };
}

static inline struct cc_place cc_output(unsigned int rank)
{
	return (struct cc_place){ .space = CC_OUTPUT, .rank = rank };
}

/*
 * Two-shot, ring and halving-doubling each fold a chunk up a tree and send the result back down.
 * A rank leaves its share in its outbox, and its parent later puts the result there.
 */
static inline struct cc_place cc_outbox(const struct cc_plan *plan, unsigned int rank,
					unsigned int chunk)
{
	if (cc_zero_copy(plan))
		return cc_output(rank);
	return (struct cc_place){ .space = CC_SLOT, .rank = rank, .index = chunk };
}

/* Where peers find a rank's input, once it has done cc_add_offer(). */
static inline struct cc_place cc_offered(const struct cc_plan *plan, unsigned int rank,
					 unsigned int chunk)
{
	if (cc_zero_copy(plan))
		return cc_input(rank);
	return (struct cc_place){ .space = CC_SLOT, .raw = true, .rank = rank, .index = chunk };
}

void cc_add_offer(struct cc_plan *plan, unsigned int chunk);
/* Takes a result from this rank's outbox to its output, and to its children's outboxes. */
void cc_add_delivery(struct cc_plan *plan, unsigned int chunk, const unsigned int *children,
		     unsigned int nchildren);

void cc_build_one_shot_pushed(struct cc_plan *plan);
void cc_build_one_shot_shared(struct cc_plan *plan);
void cc_build_two_shot(struct cc_plan *plan);
void cc_build_two_shot_pulling(struct cc_plan *plan);
void cc_build_ring(struct cc_plan *plan);
void cc_build_halving_doubling(struct cc_plan *plan);

#endif
