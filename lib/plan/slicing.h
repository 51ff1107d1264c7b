/* SPDX-License-Identifier: MIT */
/* How a call is cut into slices. */
#ifndef CC_PLAN_SLICING_H
#define CC_PLAN_SLICING_H

#include "plan/plan.h"

/* A failure is noticed between slices. */
#define CC_LARGEST_CHUNK (4 * CC_MIB)
/* A message within a host is at most this large, except in a call of many slices. */
#define CC_USUAL_MESSAGE (32 * CC_KIB)

/* Items past the end of a block are empty, but their messages within a host still pass. */
struct cc_slicing {
	size_t chunk; /* elements. 0: the plan's messages cannot fit the slots. */
	size_t rounds; /* slices for each plane */
};

/* The size of each slot on a host with @nranks of a communicator's ranks. */
static inline size_t cc_slot_bytes(unsigned int nranks)
{
	if (nranks <= 4)
		return 4 * CC_USUAL_MESSAGE;
	return nranks <= 8 ? 2 * CC_USUAL_MESSAGE : CC_USUAL_MESSAGE;
}

/* For blocks of @count elements, each of 2^@shift bytes in the input. */
struct cc_slicing cc_slice(const struct cc_plan *plan, size_t count, unsigned int shift,
			   unsigned int nplanes);

#endif
