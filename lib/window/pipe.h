/* SPDX-License-Identifier: MIT */
/*
 * A pipe carries parcels from one rank to another, through a few slots that are used in turn.
 * Parcels are numbered from 1. selftests/models/pipe.pml models this.
 */
#ifndef CC_EXEC_PIPE_H
#define CC_EXEC_PIPE_H

#include "collective/header.h"

struct cc_pipe_end {
	struct cc_pipe *pipe;
	char *data;
};

static inline struct cc_pipe_end cc_pipe_between(const struct cc_comm *comm, enum cc_pipe_kind kind,
						 size_t from, size_t to)
{
	const struct cc_transport *transport = &comm->transport;
	size_t index = ((size_t)kind * transport->nranks + from) * transport->nranks + to;

	return (struct cc_pipe_end){ &transport->pipes[index],
				     transport->parcel_data +
					     index * CC_PIPE_PARCELS * transport->parcel_bytes };
}

static inline struct cc_parcel *cc_parcel(struct cc_pipe_end end, uint32_t number)
{
	return &end.pipe->parcels[number % CC_PIPE_PARCELS];
}

static inline char *cc_parcel_data(const struct cc_comm *comm, struct cc_pipe_end end,
				   uint32_t number, size_t bytes)
{
	if (bytes <= CC_LITTLE_BYTES)
		return cc_parcel(end, number)->little;
	return end.data + number % CC_PIPE_PARCELS * comm->transport.parcel_bytes;
}

/* Waits until @peer has taken the parcels up to @number. A step: it returns 0 or CC_BLOCKED. */
static inline int cc_await_taken(struct cc_comm *comm, enum cc_pipe_kind kind, unsigned int peer,
				 uint32_t number, struct cc_obstacles *obstacles)
{
	uint32_t *known = &comm->links[peer].known_taken[kind], *taken, seen;

	if (cc_reached(*known, number))
		return 0;
	taken = &cc_pipe_between(comm, kind, comm->transport.rank, peer).pipe->taken;
	seen = cc_rung(taken);
	*known = seen - comm->origin;
	if (!cc_reached(*known, number))
		return cc_block_anew(obstacles, taken, seen, peer);
	if (cc_is_traced(comm->traced))
		cc_record_wait(comm, peer,
			       kind == CC_MESSAGES ? CC_TRACE_BELL_PARCEL_TAKEN :
						     CC_TRACE_BELL_RELAYED_TAKEN,
			       *known);
	return 0;
}

/* Waits until the next parcel to @peer may be written. */
static inline int cc_await_room(struct cc_comm *comm, enum cc_pipe_kind kind, unsigned int peer,
				struct cc_obstacles *obstacles)
{
	return cc_await_taken(comm, kind, peer,
			      comm->links[peer].posted[kind] + 1 - CC_PIPE_PARCELS, obstacles);
}

#endif
