/* SPDX-License-Identifier: MIT */
/* The cost model, and the table of plans that it fills. Equal machines give equal tables. */
#ifndef CC_PLAN_CHOICE_H
#define CC_PLAN_CHOICE_H

#include "base/crossovers.h"
#include "plan/plan.h"

/* The largest chunk of a zero-copy slice. A failure is noticed between slices. */
#define CC_ZERO_COPY_CHUNK (4 * CC_MIB)
/* A staged one is this large if its slot is, and larger only in a call of many. */
#define CC_USUAL_CHUNK (32 * CC_KIB)
/* Sizes up to 2^0, 2^1, ... bytes of a block of results; the last takes all that are larger. */
#define CC_SIZE_CLASSES 32

/* No tuning crosses below these: the fused path takes less, and pinning needs whole pages. */
#define CC_LEAST_MULTI_STEP_SHIFT 9
#define CC_LEAST_ZERO_COPY_SHIFT 16

enum cc_arithmetic {
	CC_INTEGERS, /* exact in any order */
	CC_FLOATS,
	CC_HALVES,
	CC_QUANTIZED,
	CC_ARITHMETICS
};

/*
 * Whether a forced algorithm may fold out of rank order. It would round at each hop, so a 16-bit
 * sum could overflow on the way. Nothing that is not forced folds floats out of order.
 */
static inline bool cc_may_force_disorder(enum cc_arithmetic arithmetic, bool deterministic)
{
	return arithmetic == CC_INTEGERS || (arithmetic == CC_FLOATS && !deterministic);
}

/* Chunks of input and of results, which differ in size when the input is quantized. */
struct cc_volume {
	unsigned int raw;
	unsigned int results;
};

/* What rank 0, the busiest in every algorithm, does for a slice. */
struct cc_workload {
	unsigned int steps; /* waits, one after another */
	unsigned int operands; /* places and doorbells */
	unsigned int nchunks;
	unsigned int folded; /* chunks */
	unsigned int reclaimed; /* chunks of input stored to lines that peers still cache */
	struct cc_volume crossing; /* moved between ranks */
	struct cc_volume touched; /* loaded or stored */
};

struct cc_machine {
	unsigned int nranks;
	bool crowded; /* some ranks share a CPU, so a step costs a context switch */
	size_t slot_bytes;
	size_t l2_bytes;
	size_t lone_l3_bytes; /* a rank's share, if not all ranks have one L3 cache; else 0 */
	struct cc_crossovers tuned;
};

struct cc_choice {
	uint8_t algorithm; /* CC_ALGORITHMS: there is none */
	uint8_t nplanes;
};

struct cc_options {
	struct cc_choice staged;
	/* If all ranks' buffers are in windows; by whether any rank works in place. */
	struct cc_choice zero_copy[2];
	/* Likewise, if peers may only read some of them. */
	struct cc_choice read_only[2];
};

struct cc_table {
	/* AllReduce for each arithmetic, and then the other patterns: see cc_table_row(). */
	struct cc_options options[CC_ARITHMETICS + CC_PATTERNS - 1][CC_SIZE_CLASSES];
};

_Static_assert(CC_ARITHMETICS + CC_PATTERN_SCAN - 1 == CC_TUNED_ROWS, "scans have nothing to tune");

int cc_workload_count(struct cc_workload *workload, const struct cc_algorithm *algorithm,
		      unsigned int nranks);

/* Nanoseconds for an AllReduce of @bytes of results. */
uint64_t cc_predict(const struct cc_machine *machine,
		    const struct cc_workload workloads[CC_ALGORITHMS], struct cc_choice choice,
		    enum cc_arithmetic arithmetic, size_t bytes);

/* @forced, for AllReduce, is a canonical name or NULL. One that only wide plans have is ignored. */
void cc_table_fill(struct cc_table *table, const struct cc_machine *machine,
		   const struct cc_workload workloads[CC_ALGORITHMS], const char *forced,
		   bool deterministic);

/* For a block of @bytes. Small chunks start the peers sooner, and large ones save doorbells. */
static inline size_t cc_largest_chunk(const struct cc_algorithm *algorithm, size_t slot_bytes,
				      size_t bytes)
{
	if (algorithm->path == CC_ZERO_COPY)
		return CC_ZERO_COPY_CHUNK;
	return min_size(slot_bytes, rounddown_pow_of_two(max_size(bytes / 8, CC_USUAL_CHUNK)));
}

static __always_inline unsigned int cc_table_row(enum cc_pattern pattern,
						 enum cc_arithmetic arithmetic)
{
	return pattern == CC_PATTERN_ALLREDUCE ? arithmetic : CC_ARITHMETICS + pattern - 1;
}

static inline const struct cc_options *cc_table_find(const struct cc_table *table, unsigned int row,
						     size_t bytes)
{
	unsigned int size_class = bytes > 1 ? 64 - __builtin_clzll(bytes - 1) : 0;

	return &table->options[row][min_size(size_class, CC_SIZE_CLASSES - 1)];
}

#endif
