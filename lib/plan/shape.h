/* SPDX-License-Identifier: MIT */
/* What a collective does, whatever its algorithm: which blocks go from which ranks to which. */
#ifndef CC_PLAN_SHAPE_H
#define CC_PLAN_SHAPE_H

#include "base/util.h"

enum cc_pattern {
	CC_PATTERN_ALLREDUCE,
	CC_PATTERN_REDUCE_SCATTER,
	CC_PATTERN_ALLGATHER,
	CC_PATTERN_BROADCAST,
	CC_PATTERN_REDUCE,
	CC_PATTERN_GATHER,
	CC_PATTERN_SCATTER,
	CC_PATTERN_ALLTOALL,
	CC_PATTERN_SCAN,
	CC_PATTERN_EXSCAN,
	CC_PATTERNS
};

enum cc_trait {
	CC_SENDS_EACH = 1 << 0, /* the input has a block for each rank */
	CC_RECEIVES_EACH = 1 << 1, /* the output has a block from each rank */
	CC_ROOT_SENDS = 1 << 2, /* and no other rank */
	CC_ROOT_RECEIVES = 1 << 3,
	CC_FOLDS = 1 << 4,
	CC_PREFIX = 1 << 5, /* a rank receives nothing from higher ranks */
	CC_EXCLUSIVE = 1 << 6, /* nor from itself */
};

enum cc_side {
	CC_IN,
	CC_OUT,
};

struct cc_shape {
	uint16_t pattern;
	uint16_t root;
};

static __always_inline bool cc_has(struct cc_shape shape, unsigned int traits)
{
	static const uint8_t of[CC_PATTERNS] = {
		[CC_PATTERN_ALLREDUCE] = CC_FOLDS,
		[CC_PATTERN_REDUCE_SCATTER] = CC_FOLDS | CC_SENDS_EACH,
		[CC_PATTERN_ALLGATHER] = CC_RECEIVES_EACH,
		[CC_PATTERN_BROADCAST] = CC_ROOT_SENDS,
		[CC_PATTERN_REDUCE] = CC_FOLDS | CC_ROOT_RECEIVES,
		[CC_PATTERN_GATHER] = CC_RECEIVES_EACH | CC_ROOT_RECEIVES,
		[CC_PATTERN_SCATTER] = CC_SENDS_EACH | CC_ROOT_SENDS,
		[CC_PATTERN_ALLTOALL] = CC_SENDS_EACH | CC_RECEIVES_EACH,
		[CC_PATTERN_SCAN] = CC_FOLDS | CC_PREFIX,
		[CC_PATTERN_EXSCAN] = CC_FOLDS | CC_PREFIX | CC_EXCLUSIVE,
	};

	return of[shape.pattern] & traits;
}

/* Whether @rank has an input, or an output. */
static __always_inline bool cc_uses(struct cc_shape shape, enum cc_side side, unsigned int rank)
{
	if (cc_has(shape, CC_EXCLUSIVE))
		return side == CC_IN || rank;
	return !cc_has(shape, CC_ROOT_SENDS << side) || rank == shape.root;
}

/* How many inputs @rank's result is folded from: those of the ranks from 0 up. */
static __always_inline unsigned int cc_count_terms(struct cc_shape shape, unsigned int rank,
						   unsigned int nranks)
{
	return cc_has(shape, CC_PREFIX) ? rank + !cc_has(shape, CC_EXCLUSIVE) : nranks;
}

/* Whether @to's output needs anything of @from's input. */
static __always_inline bool cc_flows(struct cc_shape shape, unsigned int from, unsigned int to)
{
	if (cc_has(shape, CC_PREFIX))
		return from < cc_count_terms(shape, to, 0);
	return cc_uses(shape, CC_IN, from) && cc_uses(shape, CC_OUT, to);
}

static __always_inline unsigned int cc_count_blocks(struct cc_shape shape, enum cc_side side,
						    unsigned int nranks)
{
	return cc_has(shape, CC_SENDS_EACH << side) ? nranks : 1;
}

/* The block of an input that goes to @peer, or the block of an output that comes from it. */
static __always_inline unsigned int cc_block_for(struct cc_shape shape, enum cc_side side,
						 unsigned int peer)
{
	return cc_has(shape, CC_SENDS_EACH << side) ? peer : 0;
}

#endif
