// SPDX-License-Identifier: MIT
/* No rank of an all-to-all knows all counts, yet all must cut their blocks into as many slices. */
#include <errno.h>

#include "collective/collective.h"
#include "collective/header.h"
#include "collective/wide.h"

/* In elements. */
struct counts {
	uint64_t count; /* of the block for the rank that gets this */
	uint64_t offset;
	uint64_t largest; /* that the sender has for any rank */
};

_Static_assert(sizeof(struct counts) <= CC_LITTLE_BYTES, "counts should take one line");

static size_t count_for(const struct cc_comm *comm, const struct cc_call *call, enum cc_side side,
			unsigned int peer)
{
	unsigned int me = comm->transport.rank;

	if (!cc_flows(call->shape, side == CC_IN ? me : peer, side == CC_IN ? peer : me))
		return 0;
	return cc_block_count(call, side, peer);
}

/* Across hosts: those for each rank, and then those from each. */
static struct counts *lists_of(struct cc_comm *comm)
{
	return cc_wide_room(comm, 2 * sizeof(struct counts) * comm->transport.nranks);
}

bool cc_post_counts(struct cc_run *run, struct cc_call *call)
{
	struct cc_comm *comm = run->comm;
	struct counts *lists = comm->transport.net ? lists_of(comm) : NULL;
	size_t end = 0;

	if (comm->transport.net && !lists)
		return false;
	run->headers_checked = 0;
	call->count = 0;
	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++)
		call->count = max_size(call->count, count_for(comm, call, CC_IN, peer));
	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++) {
		struct counts counts = { count_for(comm, call, CC_IN, peer), 0, call->count };

		if (cc_has(call->shape, CC_SENDS_EACH))
			counts.offset = cc_block_offset(call, CC_IN, peer, end);
		end = counts.offset + counts.count;
		if (lists)
			lists[peer] = counts;
		else if (peer != comm->transport.rank)
			cc_post_header(comm, peer, &call->signature, &counts, sizeof(counts));
	}
	if (lists)
		cc_start_aside(run, &call->signature, CC_PATTERN_ALLTOALL, lists,
			       lists + comm->transport.nranks, sizeof(*lists));
	else
		cc_announce_headers(comm, &call->signature, sizeof(struct counts));
	if (!lists && cc_is_traced(comm->traced))
		cc_record_headers_posted(comm, 0);
	return true;
}

int cc_read_counts(struct cc_comm *comm, struct cc_call *call)
{
	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++) {
		size_t expected = count_for(comm, call, CC_OUT, peer);
		struct counts counts = { .count = count_for(comm, call, CC_IN, peer) };

		if (comm->transport.net)
			counts = lists_of(comm)[comm->transport.nranks + peer];
		else if (peer != comm->transport.rank)
			memcpy(&counts, cc_data_from(comm, peer, sizeof(counts)), sizeof(counts));
		if (counts.count != expected)
			return cc_fail_uneven(comm, &call->signature, peer, counts.count, expected);
		if (counts.largest > CC_MAX_COUNT)
			return cc_fail(comm,
				       cc_error(-EPROTO, "rank %u sent a count that makes no sense",
						peer));
		comm->extras[peer].block_offset = counts.offset;
		call->count = max_size(call->count, counts.largest);
	}
	return 0;
}
