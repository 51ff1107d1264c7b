/* SPDX-License-Identifier: MIT */
/*
 * A wide plan is for ranks that cannot all use one another's slots: they are in groups, such as
 * hosts, and each pair has a stream of bytes. Like any plan it is one rank's tasks for one slice,
 * and a call deals its slices to planes, each with its own streams and scratch memory.
 *
 * A plane does its steps in turn. A step is one copy or fold, or else sends and receives, which all
 * advance together. A step's sends to one peer follow one another and are one message, and so are
 * its receives. A send may not end until its receive has begun.
 *
 * In a call's first slice every message begins with the call's signature, and no rank may get
 * through that slice before all have begun it. So no call completes unless all ranks agree on it.
 * A message with no chunks serves only that end. Later slices leave out those that have no bytes.
 */
#ifndef CC_PLAN_WIDE_H
#define CC_PLAN_WIDE_H

#include "plan/choice.h"

/* For plans, their checker and their model. A communicator has at most CC_MAX_RANKS. */
#define CC_WIDE_MAX_RANKS 4096
/* For each plane. */
#define CC_WIDE_SCRATCH_BYTES CC_MIB

/* Groups are numbered in the order of their first ranks. Their ranks need not be consecutive. */
struct cc_topology {
	unsigned int nranks;
	unsigned int ngroups;
	bool networked; /* the groups are hosts; else they are the caches or nodes of one host */
	uint16_t *group; /* by rank */
	uint16_t *members; /* by group, and within it by rank */
	uint16_t *position; /* by rank: its place in @members */
	uint16_t *first; /* each group's place in @members, and then @nranks */
};

/* Ranks with equal @keys form a group. Returns 0 or -ENOMEM. */
int cc_topology_make(struct cc_topology *topology, const uint32_t *keys, unsigned int nranks,
		     bool networked);
void cc_topology_free(struct cc_topology *topology);

static inline unsigned int cc_group_size(const struct cc_topology *topology, unsigned int group)
{
	return topology->first[group + 1] - topology->first[group];
}

/* The first of those with the fewest ranks, and with the most. */
unsigned int cc_smallest_group(const struct cc_topology *topology);
unsigned int cc_largest_group(const struct cc_topology *topology);

enum cc_wide_kind {
	CC_WIDE_SEND, /* its one place is the source */
	CC_WIDE_RECEIVE, /* its one place is the destination */
	CC_WIDE_COPY, /* nothing, if in a call in place its two places are one */
	CC_WIDE_FOLD, /* its destination may be one of its sources */
};

/*
 * In CC_INPUT and CC_OUTPUT, the task's chunks of block @index of this rank's buffer. In CC_SLOT,
 * scratch memory from its chunk number @index on; those chunks are as wide as results.
 */
struct cc_wide_place {
	uint8_t space;
	uint32_t index;
};

struct cc_wide_task {
	uint8_t kind;
	bool ends_step;
	/* Inputs are narrower only in ordered plans that fold, so no others say @raw. */
	bool raw; /* it reads, or receives, ranks' inputs, which may be narrower than results */
	bool final; /* a fold that takes in the last of the ranks */
	uint16_t peer;
	uint16_t nsrc; /* of a copy or a fold, whose one destination follows them */
	uint16_t chunk; /* the first; those past a block's end are short or empty */
	uint16_t nchunks; /* 0: a message with no data, and no place */
	uint32_t first; /* into the plan's places */
};

enum cc_wide_algorithm_id {
	/*
	 * It serves every pattern, and is ordered. Uneven calls use it, so there each task has at
	 * most one block, and one that has only scratch covers as much as block 0 of the output.
	 */
	CC_WIDE_DIRECT,
	CC_WIDE_TWO_SHOT,
	CC_WIDE_RECURSIVE_DOUBLING,
	CC_WIDE_HALVING_DOUBLING,
	CC_WIDE_RING,
	CC_WIDE_HIERARCHICAL_GATHERING,
	CC_WIDE_HIERARCHICAL_DOUBLING,
	CC_WIDE_HIERARCHICAL_HALVING,
	CC_WIDE_HIERARCHICAL_RING,
	CC_WIDE_TREE,
	CC_WIDE_FOLDING_TREE,
	CC_WIDE_BRUCK,
	CC_WIDE_ALGORITHMS
};

struct cc_wide_plan;
struct cc_wide_tally;

struct cc_wide_algorithm {
	struct cc_algorithm common; /* only its name, path, patterns and order count */
	void (*build)(struct cc_wide_plan *plan);
	const char *form; /* tells apart those of one name; else NULL */
};

extern const struct cc_wide_algorithm cc_wide_algorithms[CC_WIDE_ALGORITHMS];

/* Unlike the others, a wide algorithm need not serve AllReduce. */
static inline bool cc_wide_serves(enum cc_wide_algorithm_id id, enum cc_pattern pattern)
{
	return cc_wide_algorithms[id].common.patterns >> pattern & 1;
}

struct cc_wide_plan {
	const struct cc_wide_algorithm *algorithm;
	const struct cc_topology *topology;
	struct cc_shape shape;
	unsigned int rank;
	unsigned int nchunks; /* in a slice of a block */
	unsigned int scratch_chunks; /* the most that any rank needs */
	unsigned int relays; /* in a tree: the groups that a slice passes through in turn */
	unsigned int ntasks;
	unsigned int nplaces;
	struct cc_wide_task *tasks; /* NULL: they are only counted */
	struct cc_wide_place *places;
	size_t reserved_bytes;
	struct cc_wide_tally *tally; /* the model's, if it is counting */
};

/* Makes room for any plan of this rank's, so that building one allocates nothing. */
int cc_wide_reserve(struct cc_wide_plan *plan, const struct cc_topology *topology,
		    unsigned int rank);
void cc_wide_build(struct cc_wide_plan *plan, enum cc_wide_algorithm_id id, struct cc_shape shape);
/* Makes room for just the tasks and places that a plan with no arrays has counted. */
int cc_wide_allocate(struct cc_wide_plan *plan);
void cc_wide_free(struct cc_wide_plan *plan);
size_t cc_wide_plan_bytes(const struct cc_wide_plan *plan);

/* The same on all ranks, for blocks of @count elements whose results have 2^@shift bytes. */
struct cc_slicing cc_wide_slice(const struct cc_wide_plan *plan, size_t count, unsigned int shift,
				unsigned int nplanes);

/* What joins the groups. */
enum cc_medium {
	CC_MEDIUM_MEMORY,
	CC_MEDIUM_SOCKETS,
	CC_MEDIUM_RDMA,
};

/* A pattern that folds nothing has only CC_INTEGERS. */
struct cc_wide_table {
	struct cc_choice choices[CC_PATTERNS][CC_ARITHMETICS][CC_SIZE_CLASSES];
};

/* Whether a call may use only ordered plans, whatever is forced. */
bool cc_wide_needs_order(enum cc_pattern pattern, enum cc_arithmetic arithmetic,
			 bool deterministic);

/* Equal arguments give equal tables. @forced, for AllReduce, is a canonical name or NULL. */
void cc_wide_table_fill(struct cc_wide_table *table, const struct cc_topology *topology,
			enum cc_medium medium, const char *forced, bool deterministic);

/* @bytes is of a block of results. On one host, CC_WIDE_ALGORITHMS says that slots do better. */
static inline struct cc_choice cc_wide_find(const struct cc_wide_table *table,
					    enum cc_pattern pattern, enum cc_arithmetic arithmetic,
					    size_t bytes)
{
	unsigned int size_class = bytes > 1 ? 64 - __builtin_clzll(bytes - 1) : 0;

	return table->choices[pattern][arithmetic][min_size(size_class, CC_SIZE_CLASSES - 1)];
}

#endif
