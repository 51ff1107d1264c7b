// SPDX-License-Identifier: MIT
/* Every slice pays for its messages again, so they are as large as scratch and caches allow. */
#include "plan/wide.h"

/* A chunk that is folded or passed on should still be in the second-level cache by then. */
#define CACHED_CHUNK (512 * CC_KIB)

static size_t largest_chunk(const struct cc_wide_plan *plan)
{
	if (!plan->scratch_chunks)
		return plan->relays ? CACHED_CHUNK : CC_ZERO_COPY_CHUNK;
	return min_size(CC_WIDE_SCRATCH_BYTES / plan->scratch_chunks, CACHED_CHUNK) / CC_LINE *
	       CC_LINE;
}

struct cc_slicing cc_wide_slice(const struct cc_wide_plan *plan, size_t count, unsigned int shift,
				unsigned int nplanes)
{
	return cc_slice(count, (size_t)nplanes * plan->nchunks, largest_chunk(plan) >> shift,
			CC_LINE >> shift);
}
