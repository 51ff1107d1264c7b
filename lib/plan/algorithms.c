// SPDX-License-Identifier: MIT
#include <errno.h>

#include "base/settings.h"
#include "plan/algorithms.h"
#include "plan/algorithms/barrier.h"
#include "plan/algorithms/bruck.h"
#include "plan/algorithms/chain.h"
#include "plan/algorithms/combining.h"
#include "plan/algorithms/direct.h"
#include "plan/algorithms/hierarchical.h"
#include "plan/algorithms/ring.h"
#include "plan/algorithms/two_shot.h"

#define FOR(pattern) (1U << CC_PATTERN_##pattern)
#define ALL ((1U << CC_PATTERNS) - 1)
#define SCANS (FOR(SCAN) | FOR(EXSCAN))
#define ONE_BLOCK (FOR(ALLREDUCE) | FOR(BROADCAST) | FOR(REDUCE))
#define ON_TREES (ALL & ~(SCANS | FOR(ALLTOALL)))

const struct cc_algorithm cc_algorithms[CC_ALGORITHMS] = {
	[CC_DIRECT] = { "one-shot", cc_build_direct, CC_NAME_ONE_SHOT, ALL, ALL,
			FOR(REDUCE_SCATTER) | FOR(GATHER) | FOR(SCATTER) | FOR(ALLTOALL) },
	[CC_HIERARCHICAL_ONE_SHOT] = { "hierarchical/one-shot", cc_build_hierarchical_one_shot,
				       CC_NAME_HIERARCHICAL, ON_TREES, 0, ON_TREES },
	[CC_HIERARCHICAL_TWO_SHOT] = { "hierarchical/two-shot", cc_build_two_shot,
				       CC_NAME_HIERARCHICAL, ONE_BLOCK, ONE_BLOCK, ONE_BLOCK },
	[CC_HALVING_DOUBLING] = { "halving-doubling", cc_build_halving_doubling,
				  CC_NAME_HALVING_DOUBLING, FOR(ALLREDUCE), 0, 0 },
	[CC_COMBINING] = { "hierarchical/combining", cc_build_combining, CC_NAME_HIERARCHICAL,
			   ONE_BLOCK, 0, ONE_BLOCK },
	[CC_RING] = { "ring", cc_build_ring, CC_NAME_RING, FOR(ALLREDUCE), 0, 0 },
	[CC_BRUCK] = { "bruck", cc_build_bruck, CC_NAME_BRUCK, FOR(ALLTOALL), 0, FOR(ALLTOALL) },
	[CC_CHAIN] = { "chain", cc_build_chain, CC_NAME_CHAIN, SCANS, 0, SCANS },
	/* It is for any call with no data. */
	[CC_TREE_BARRIER] = { "barrier", cc_build_barrier, CC_NAME_HIERARCHICAL, 0, 0, 0 },
};

const char *const cc_names[CC_NAMES] = { "one-shot",	 "two-shot", "ring", "halving-doubling",
					 "hierarchical", "bruck",    "chain" };
const char *const cc_path_names[CC_PATHS] = { "fused", "staged", "zero-copy" };

enum cc_name cc_find_name(const char *text)
{
	for (int name = 0; name < CC_FORCIBLE_NAMES; name++)
		if (cc_same_name(text, cc_names[name]))
			return name;
	return CC_NO_NAME;
}

int cc_plan_build(struct cc_plan *plan, const struct cc_topology *topology, unsigned int rank,
		  struct cc_plan_request request)
{
	struct cc_builder builder;

	cc_builder_start(&builder, plan, topology, rank, request);
	/* A rank that is alone has no tree, and only copies or folds its own input. */
	if (topology->nranks == 1 && request.algorithm != CC_TREE_BARRIER)
		cc_build_direct(&builder);
	else
		cc_algorithms[request.algorithm].build(&builder);
	if (builder.failed)
		cc_plan_free(plan);
	return builder.failed ? -ENOMEM : 0;
}
