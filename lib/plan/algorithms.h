/* SPDX-License-Identifier: MIT */
/* The list of algorithms, and the names that users see. */
#ifndef CC_PLAN_ALGORITHMS_H
#define CC_PLAN_ALGORITHMS_H

#include "plan/builder.h"

/* Among equally fast ones, the earlier is chosen. */
enum cc_algorithm_id {
	CC_DIRECT,
	CC_HIERARCHICAL_ONE_SHOT,
	CC_HIERARCHICAL_TWO_SHOT,
	CC_HALVING_DOUBLING,
	CC_RING,
	CC_COMBINING,
	CC_BRUCK,
	CC_CHAIN,
	CC_TREE_BARRIER,
	CC_ALGORITHMS
};

/* COLLCOMM_ALGORITHM can force those before CC_FORCIBLE_NAMES, for AllReduce. */
enum cc_name {
	CC_NAME_ONE_SHOT,
	CC_NAME_TWO_SHOT,
	CC_NAME_RING,
	CC_NAME_HALVING_DOUBLING,
	CC_NAME_HIERARCHICAL,
	CC_FORCIBLE_NAMES,
	CC_NAME_BRUCK = CC_FORCIBLE_NAMES,
	CC_NAME_CHAIN,
	CC_NAMES,
	CC_NO_NAME = CC_NAMES
};

enum cc_path {
	CC_FUSED, /* in or beside the headers' cache lines */
	CC_STAGED,
	CC_ZERO_COPY, /* on the peers' own buffers */
	CC_PATHS
};

struct cc_algorithm {
	const char *label; /* tells all apart, for `collcomm plan` */
	void (*build)(struct cc_builder *builder);
	enum cc_name name;
	/* These have a bit for each pattern. */
	unsigned int serves;
	unsigned int in_one_group; /* where the model may choose it */
	unsigned int in_many;
};

extern const struct cc_algorithm cc_algorithms[CC_ALGORITHMS];
extern const char *const cc_names[CC_NAMES];
extern const char *const cc_path_names[CC_PATHS];

/* One that can be forced, as users may type it; or CC_NO_NAME. */
enum cc_name cc_find_name(const char *text);

/* Reuses the memory of @plan, which starts as zeros. Returns 0 or -ENOMEM. */
int cc_plan_build(struct cc_plan *plan, const struct cc_topology *topology, unsigned int rank,
		  struct cc_plan_request request);

#endif
