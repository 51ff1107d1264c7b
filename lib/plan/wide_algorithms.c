// SPDX-License-Identifier: MIT
/* The list of wide algorithms. Among equally fast ones, the earlier is chosen. */
#include "plan/wide_builder.h"

#define ANY (~0U)

#define ORDERED(its_name, its_patterns)                                                            \
	{                                                                                          \
		.name = (its_name), .path = CC_STAGED, .patterns = (its_patterns), .ordered = true \
	}

const struct cc_wide_algorithm cc_wide_algorithms[CC_WIDE_ALGORITHMS] = {
	[CC_WIDE_DIRECT] = { ORDERED(CC_NAME_ONE_SHOT, ANY), cc_wide_build_direct },
};
