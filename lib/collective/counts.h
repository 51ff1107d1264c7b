/* SPDX-License-Identifier: MIT */
/*
 * An uneven call begins with an all-to-all of its counts. Each pair compares theirs, and all ranks
 * learn the largest, so that they cut their blocks into as many slices.
 */
#ifndef CC_COLLECTIVE_COUNTS_H
#define CC_COLLECTIVE_COUNTS_H

#include "collective/call.h"
#include "collective/executor.h"

/* In elements. */
struct cc_counts {
	uint64_t count; /* of the block for the rank that gets this */
	uint64_t offset;
	uint64_t largest; /* that the sender has for any rank */
};

/* Returns those for each rank, with room for those from each after them; or NULL, as cc_room(). */
struct cc_counts *cc_list_counts(struct cc_executor *executor, struct cc_call *call);
/* Sets the call's count. Returns 0, or the error that has ended the communicator. */
int cc_read_counts(struct cc_executor *executor, struct cc_call *call);

static inline const struct cc_counts *cc_counts_from(const struct cc_executor *executor,
						     unsigned int rank)
{
	const struct cc_counts *lists = executor->rooms[CC_ROOM_ASIDE].data;

	return &lists[executor->topology.nranks + rank];
}

#endif
