/* SPDX-License-Identifier: MIT */
/*
 * A plan is one rank's tasks for one slice of a buffer. It names chunks and places, never
 * addresses, so it serves every count. A call deals its slices to one or more planes, each of which
 * runs the tasks over and over with doorbells and staging slots of its own.
 */
#ifndef CC_PLAN_PLAN_H
#define CC_PLAN_PLAN_H

#include "plan/shape.h"

#define CC_MAX_PLANES 2
/* The most data that travels beside a header. */
#define CC_FUSED_BYTES 256

/* What COLLCOMM_ALGORITHM can force. Only wide plans are hierarchical. */
#define CC_NAME_ONE_SHOT "one-shot"
#define CC_NAME_TWO_SHOT "two-shot"
#define CC_NAME_RING "ring"
#define CC_NAME_HALVING_DOUBLING "halving-doubling"
#define CC_NAME_HIERARCHICAL "hierarchical"

enum cc_task_kind {
	CC_NOTIFY_RECORD, /* ring each peer's doorbell */
	CC_NOTIFY_WAIT, /* consume a ring from each peer */
	CC_MEMCPY,
	CC_REDUCE_INLINE,
};

enum cc_space {
	CC_PEER, /* no memory: the operand of a doorbell task */
	CC_INPUT, /* the task's chunk of block @index of a rank's buffers */
	CC_OUTPUT,
	CC_SLOT, /* staging memory; see cc_slot_home() */
	CC_MAIL, /* beside the header that @rank sends to @index */
};

struct cc_place {
	uint8_t space;
	bool raw; /* staging that holds a rank's input, which may be narrower than the result */
	uint8_t lane; /* 1: the next plane's slot, in an algorithm that takes both lanes */
	bool crossing; /* see cc_task.ncrossing */
	uint16_t rank;
	uint16_t index;
};

struct cc_task {
	uint8_t kind;
	bool final; /* what it stores is the chunk's result */
	uint16_t chunk;
	uint16_t nsrc; /* for a doorbell task, its peers */
	uint16_t ndst;
	uint16_t noutputs; /* destinations that are callers' buffers; they come first */
	uint16_t ncrossing; /* sources that a peer wrote, and destinations in peers' buffers */
	uint32_t first; /* into the plan's places: sources, then destinations */
};

enum cc_path {
	CC_FUSED, /* through the headers' cache lines */
	CC_STAGED,
	CC_ZERO_COPY, /* on the peers' own buffers */
};

struct cc_plan;

struct cc_algorithm {
	const char *name;
	void (*build)(struct cc_plan *plan);
	enum cc_path path;
	unsigned int patterns; /* a bit for each that it serves, besides AllReduce */
	bool ordered; /* one rank folds each element from all raw inputs, in rank order */
	bool swaps; /* slots change hands after each slice */
	bool both_lanes; /* it runs on one plane, with the slots of two */
	bool out_of_place; /* its AllReduce is wrong if any rank's input is its output */
	bool writes_peers; /* it stores into their buffers */
};

enum cc_algorithm_id {
	CC_ONE_SHOT_FUSED,
	CC_ONE_SHOT_PUSHED,
	CC_ONE_SHOT_SHARED,
	CC_ONE_SHOT_ZERO_COPY,
	CC_TWO_SHOT,
	CC_TWO_SHOT_SWAPPING,
	CC_TWO_SHOT_ZERO_COPY,
	CC_TWO_SHOT_PULLING,
	CC_RING,
	CC_RING_ZERO_COPY,
	CC_HALVING_DOUBLING,
	CC_HALVING_DOUBLING_ZERO_COPY,
	CC_ALGORITHMS
};

extern const struct cc_algorithm cc_algorithms[CC_ALGORITHMS];

struct cc_plan {
	const struct cc_algorithm *algorithm;
	struct cc_shape shape;
	unsigned int rank;
	unsigned int nranks;
	unsigned int nchunks; /* in a slice */
	unsigned int ntasks;
	unsigned int nplaces;
	/* Its first two doorbell tasks ring all peers and wait for all: headers can do that. */
	bool opens_with_all;
	struct cc_task *tasks;
	struct cc_place *places;
};

/* For AllReduce. */
int cc_plan_build(struct cc_plan *plan, const struct cc_algorithm *algorithm, unsigned int rank,
		  unsigned int nranks);
/* Makes room for any plan of another pattern. There are too many of those to keep them all. */
int cc_plan_reserve(struct cc_plan *plan, unsigned int rank, unsigned int nranks);
void cc_plan_rebuild(struct cc_plan *plan, const struct cc_algorithm *algorithm,
		     struct cc_shape shape);
void cc_plan_free(struct cc_plan *plan);
size_t cc_plan_bytes(const struct cc_plan *plan);

/* The rank that wrote a crossing source of @task, or that owns a crossing destination. */
unsigned int cc_crossing_peer(const struct cc_plan *plan, const struct cc_task *task,
			      struct cc_place place);

/* What cc_plan_reserve() makes room for. */
static inline struct cc_plan cc_largest_plan(unsigned int nranks)
{
	return (struct cc_plan){ .ntasks = 2 * nranks + 4, .nplaces = 9 * nranks };
}

static inline bool cc_serves(const struct cc_algorithm *algorithm, enum cc_pattern pattern)
{
	return pattern == CC_PATTERN_ALLREDUCE || algorithm->patterns >> pattern & 1;
}

/* The canonical form of an algorithm's name, or NULL. */
const char *cc_algorithm_name(const char *name);
const char *cc_path_name(enum cc_path path);

/*
 * In each plane a rank holds a slot for every rank, itself included, and may write them when a
 * slice starts. A cache line crosses between cores once a use, not twice, if the rank that has just
 * read it is the next to write it. So plans either send a slot back with the result, or swap:
 * each pair of ranks trades the slots that they hold for each other, and a rank trades the one that
 * it holds for itself with a spare. Returns the slot's number among nranks * (nranks + 1), in
 * which each rank's first holding is a run.
 */
static inline size_t cc_slot_home(size_t nranks, bool swapped, size_t holder, size_t index)
{
	if (!swapped)
		return holder * (nranks + 1) + index;
	return index * (nranks + 1) + (holder == index ? nranks : holder);
}

static inline unsigned int cc_max_planes(const struct cc_algorithm *algorithm)
{
	return algorithm->path == CC_STAGED && !algorithm->both_lanes ? CC_MAX_PLANES : 1;
}

/* Whether a slot may come to hold results, which can be wider than inputs. */
static inline bool cc_stages_results(const struct cc_algorithm *algorithm)
{
	return !algorithm->swaps || algorithm->both_lanes;
}

/* How a count is cut up. Chunks past its end are empty, but their doorbells still ring. */
struct cc_slicing {
	size_t chunk; /* elements */
	size_t rounds; /* slices for each plane */
};

/* Makes the chunks about equal: at most @largest elements, and a multiple of @unit. */
static inline struct cc_slicing cc_slice(size_t count, size_t chunks_a_round, size_t largest,
					 size_t unit)
{
	size_t most = chunks_a_round * largest ?: 1;
	/* Most calls are one round, and are spared the division. */
	size_t rounds = count > most ? div_round_up(count, most) : 1;
	return (struct cc_slicing){ align_up(div_round_up(count, rounds * chunks_a_round), unit),
				    rounds };
}

#endif
