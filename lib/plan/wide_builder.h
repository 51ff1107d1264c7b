/* SPDX-License-Identifier: MIT */
/* The words that algorithms write wide plans in. */
#ifndef CC_PLAN_WIDE_BUILDER_H
#define CC_PLAN_WIDE_BUILDER_H

#include "plan/wide.h"

/* Some chunks, and where they are. */
struct cc_piece {
	struct cc_wide_place place;
	unsigned int chunk;
	unsigned int nchunks;
	bool raw;
};

/* These make pieces of one chunk, the first. */
static inline struct cc_piece cc_in_input(unsigned int block)
{
	return (struct cc_piece){ { CC_INPUT, block }, .nchunks = 1, .raw = true };
}

static inline struct cc_piece cc_in_output(unsigned int block)
{
	return (struct cc_piece){ { CC_OUTPUT, block }, .nchunks = 1 };
}

static inline struct cc_piece cc_in_scratch(unsigned int index)
{
	return (struct cc_piece){ { CC_SLOT, index }, .nchunks = 1 };
}

static inline struct cc_piece cc_raw_in_scratch(unsigned int index)
{
	return (struct cc_piece){ { CC_SLOT, index }, .nchunks = 1, .raw = true };
}

static inline struct cc_piece cc_chunks(struct cc_piece piece, unsigned int chunk,
					unsigned int nchunks)
{
	piece.chunk = chunk;
	piece.nchunks = nchunks;
	return piece;
}

/* For a message that only synchronizes. */
static inline struct cc_piece cc_no_data(void)
{
	return (struct cc_piece){};
}

/* Sends and receives join the open step. A copy or a fold ends it, as does the plan's end. */
void cc_wide_add_send(struct cc_wide_plan *plan, unsigned int peer, struct cc_piece from);
void cc_wide_add_receive(struct cc_wide_plan *plan, unsigned int peer, struct cc_piece to);
void cc_wide_end_step(struct cc_wide_plan *plan);
void cc_wide_add_copy(struct cc_wide_plan *plan, struct cc_piece from, struct cc_piece to);
/* A fold follows its @nsrc sources, and covers the chunks of its destination. */
void cc_wide_add_source(struct cc_wide_plan *plan, struct cc_piece from);
void cc_wide_add_fold(struct cc_wide_plan *plan, unsigned int nsrc, struct cc_piece to, bool final);
void cc_wide_add_pair_fold(struct cc_wide_plan *plan, struct cc_piece left, struct cc_piece right,
			   struct cc_piece to, bool final);

/* Where a rank keeps @sender's raw input, when it collects all the others' in rank order. */
static inline struct cc_piece cc_collected(const struct cc_wide_plan *plan, unsigned int sender)
{
	if (sender == plan->rank)
		return cc_in_input(cc_block_for(plan->shape, CC_IN, sender));
	return cc_raw_in_scratch(sender - (sender > plan->rank));
}

/* Folds what was collected so. */
void cc_wide_add_ordered_fold(struct cc_wide_plan *plan, struct cc_piece to);

void cc_wide_build_direct(struct cc_wide_plan *plan);
void cc_wide_build_two_shot(struct cc_wide_plan *plan);
void cc_wide_build_recursive_doubling(struct cc_wide_plan *plan);
void cc_wide_build_halving_doubling(struct cc_wide_plan *plan);
void cc_wide_build_ring(struct cc_wide_plan *plan);
void cc_wide_build_hierarchical_gathering(struct cc_wide_plan *plan);
void cc_wide_build_hierarchical_doubling(struct cc_wide_plan *plan);
void cc_wide_build_hierarchical_halving(struct cc_wide_plan *plan);
void cc_wide_build_hierarchical_ring(struct cc_wide_plan *plan);
void cc_wide_build_tree(struct cc_wide_plan *plan);
void cc_wide_build_folding_tree(struct cc_wide_plan *plan);
void cc_wide_build_bruck(struct cc_wide_plan *plan);

#endif
