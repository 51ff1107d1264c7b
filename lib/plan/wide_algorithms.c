// SPDX-License-Identifier: MIT
/* The list of wide algorithms. Among equally fast ones, the earlier is chosen. */
#include "plan/wide_builder.h"

#define ANY (~0U)
#define ALLREDUCE (1 << CC_PATTERN_ALLREDUCE)
#define REDUCE_SCATTER (1 << CC_PATTERN_REDUCE_SCATTER)
#define ALLGATHER (1 << CC_PATTERN_ALLGATHER)
#define REDUCE (1 << CC_PATTERN_REDUCE)
#define ALLTOALL (1 << CC_PATTERN_ALLTOALL)
#define ROOTED \
	(REDUCE | 1 << CC_PATTERN_BROADCAST | 1 << CC_PATTERN_GATHER | 1 << CC_PATTERN_SCATTER)

#define ORDERED(name, patterns)                                      \
	{                                                            \
		(name), NULL, CC_STAGED, (patterns), .ordered = true \
	}
#define UNORDERED(name, patterns)                                     \
	{                                                             \
		(name), NULL, CC_STAGED, (patterns), .ordered = false \
	}

const struct cc_wide_algorithm cc_wide_algorithms[CC_WIDE_ALGORITHMS] = {
	[CC_WIDE_DIRECT] = { ORDERED(CC_NAME_ONE_SHOT, ANY), cc_wide_build_direct },
	[CC_WIDE_TWO_SHOT] = { ORDERED(CC_NAME_TWO_SHOT, ALLREDUCE | REDUCE),
			       cc_wide_build_two_shot },
	[CC_WIDE_RECURSIVE_DOUBLING] = { UNORDERED(CC_NAME_HALVING_DOUBLING, ALLREDUCE),
					 cc_wide_build_recursive_doubling, "doubling" },
	[CC_WIDE_HALVING_DOUBLING] = { UNORDERED(CC_NAME_HALVING_DOUBLING, ALLREDUCE),
				       cc_wide_build_halving_doubling, "halving" },
	[CC_WIDE_RING] = { UNORDERED(CC_NAME_RING, ALLREDUCE | REDUCE_SCATTER | ALLGATHER),
			   cc_wide_build_ring },
	[CC_WIDE_HIERARCHICAL_GATHERING] = { ORDERED(CC_NAME_HIERARCHICAL, ALLREDUCE | ALLGATHER),
					     cc_wide_build_hierarchical_gathering, "gathering" },
	[CC_WIDE_HIERARCHICAL_DOUBLING] = { UNORDERED(CC_NAME_HIERARCHICAL, ALLREDUCE),
					    cc_wide_build_hierarchical_doubling, "doubling" },
	[CC_WIDE_HIERARCHICAL_HALVING] = { UNORDERED(CC_NAME_HIERARCHICAL, ALLREDUCE),
					   cc_wide_build_hierarchical_halving, "halving" },
	[CC_WIDE_HIERARCHICAL_RING] = { UNORDERED(CC_NAME_HIERARCHICAL, ALLREDUCE),
					cc_wide_build_hierarchical_ring, "ring" },
	[CC_WIDE_TREE] = { ORDERED("tree", ROOTED), cc_wide_build_tree, "relaying" },
	[CC_WIDE_FOLDING_TREE] = { UNORDERED("tree", REDUCE), cc_wide_build_folding_tree,
				   "folding" },
	[CC_WIDE_BRUCK] = { ORDERED("bruck", REDUCE_SCATTER | ALLTOALL), cc_wide_build_bruck },
};
