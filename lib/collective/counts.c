// SPDX-License-Identifier: MIT
#include <errno.h>

#include "collective/counts.h"
#include "collective/diagnosis.h"
#include "comm/wait.h"

_Static_assert(sizeof(struct cc_counts) <= CC_INLINE_BYTES, "counts should take one line");

static size_t count_for(const struct cc_executor *executor, const struct cc_call *call,
			enum cc_side side, unsigned int peer)
{
	unsigned int me = executor->comm->transport.rank;

	if (!cc_flows(call->shape, side == CC_IN ? me : peer, side == CC_IN ? peer : me))
		return 0;
	return cc_block_count(call, side, peer);
}

struct cc_counts *cc_list_counts(struct cc_executor *executor, struct cc_call *call)
{
	size_t n = executor->topology.nranks, largest = 0;
	size_t *offsets = cc_room(executor, CC_ROOM_OFFSETS, 2 * n * sizeof(*offsets));
	struct cc_counts *lists =
		offsets ? cc_room(executor, CC_ROOM_ASIDE, 2 * n * sizeof(*lists)) : NULL;

	if (!lists)
		return NULL;
	for (int side = CC_IN; side <= CC_OUT; side++) {
		for (size_t block = 0, end = 0; block < cc_count_blocks(call->shape, side, n);
		     block++) {
			offsets[2 * block + side] = cc_block_offset(call, side, block, end);
			end = offsets[2 * block + side] + cc_block_count(call, side, block);
		}
	}
	for (size_t peer = 0; peer < n; peer++)
		largest = max_size(largest, count_for(executor, call, CC_IN, peer));
	for (size_t peer = 0; peer < n; peer++)
		lists[peer] =
			(struct cc_counts){ count_for(executor, call, CC_IN, peer),
					    offsets[2UL * cc_block_for(call->shape, CC_IN, peer)],
					    largest };
	return lists;
}

int cc_read_counts(struct cc_executor *executor, struct cc_call *call)
{
	call->count = 0;
	for (unsigned int peer = 0; peer < executor->topology.nranks; peer++) {
		const struct cc_counts *counts = cc_counts_from(executor, peer);
		size_t expected = count_for(executor, call, CC_OUT, peer);

		if (counts->count != expected)
			return cc_fail_uneven(executor->comm, &call->signature, peer, counts->count,
					      expected);
		if (counts->largest > CC_MAX_COUNT)
			return cc_fail(executor->comm,
				       cc_error(-EPROTO, "rank %u sent a count that makes no sense",
						peer));
		call->count = max_size(call->count, counts->largest);
	}
	return 0;
}
