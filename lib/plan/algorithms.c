// SPDX-License-Identifier: MIT
/* The list of algorithms. Among equally fast ones, the earlier is chosen. */
#include "base/settings.h"
#include "plan/builder.h"

#define ANY (~0U)
#define ONE_TO_MANY (1 << CC_PATTERN_ALLGATHER | 1 << CC_PATTERN_BROADCAST)
/* A scan in place would overwrite input that the higher ranks are reading. */
#define BUT_SCANS (~(1U << CC_PATTERN_SCAN | 1U << CC_PATTERN_EXSCAN))
#define REDUCE (1 << CC_PATTERN_REDUCE)

const struct cc_algorithm cc_algorithms[CC_ALGORITHMS] = {
	[CC_ONE_SHOT_FUSED] = { CC_NAME_ONE_SHOT, cc_build_one_shot_pushed, CC_FUSED, ANY,
				.ordered = true },
	[CC_ONE_SHOT_PUSHED] = { CC_NAME_ONE_SHOT, cc_build_one_shot_pushed, CC_STAGED, ANY,
				 .ordered = true, .swaps = true },
	[CC_ONE_SHOT_SHARED] = { CC_NAME_ONE_SHOT, cc_build_one_shot_shared, CC_STAGED, ONE_TO_MANY,
				 .ordered = true, .swaps = true },
	[CC_ONE_SHOT_ZERO_COPY] = { CC_NAME_ONE_SHOT, cc_build_one_shot_shared, CC_ZERO_COPY,
				    BUT_SCANS, .ordered = true, .out_of_place = true },
	[CC_TWO_SHOT] = { CC_NAME_TWO_SHOT, cc_build_two_shot, CC_STAGED, REDUCE, .ordered = true },
	[CC_TWO_SHOT_SWAPPING] = { CC_NAME_TWO_SHOT, cc_build_two_shot, CC_STAGED, .ordered = true,
				   .swaps = true, .both_lanes = true },
	[CC_TWO_SHOT_ZERO_COPY] = { CC_NAME_TWO_SHOT, cc_build_two_shot, CC_ZERO_COPY, REDUCE,
				    .ordered = true, .writes_peers = true },
	[CC_TWO_SHOT_PULLING] = { CC_NAME_TWO_SHOT, cc_build_two_shot_pulling, CC_ZERO_COPY,
				  .ordered = true },
	[CC_RING] = { CC_NAME_RING, cc_build_ring, CC_STAGED, .ordered = false },
	[CC_RING_ZERO_COPY] = { CC_NAME_RING, cc_build_ring, CC_ZERO_COPY, .writes_peers = true },
	[CC_HALVING_DOUBLING] = { CC_NAME_HALVING_DOUBLING, cc_build_halving_doubling, CC_STAGED,
				  .ordered = false },
	[CC_HALVING_DOUBLING_ZERO_COPY] = { CC_NAME_HALVING_DOUBLING, cc_build_halving_doubling,
					    CC_ZERO_COPY, .writes_peers = true },
};

const char *cc_algorithm_name(const char *name)
{
	for (int i = 0; i < CC_ALGORITHMS; i++)
		if (cc_same_name(name, cc_algorithms[i].name))
			return cc_algorithms[i].name;
	return cc_same_name(name, CC_NAME_HIERARCHICAL) ? CC_NAME_HIERARCHICAL : NULL;
}

const char *cc_path_name(enum cc_path path)
{
	static const char *const names[] = { "fused", "staged", "zero-copy" };

	return names[path];
}
