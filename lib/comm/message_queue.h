/* SPDX-License-Identifier: MIT */
/*
 * A message queue carries fragments from one rank to another, through a few slots that are used in
 * turn. Fragments are numbered from 1. selftests/models/message_queue.pml models this.
 */
#ifndef CC_COMM_MESSAGE_QUEUE_H
#define CC_COMM_MESSAGE_QUEUE_H

#include "comm/link.h"
#include "comm/wait.h"

struct cc_queue_end {
	struct cc_message_queue *queue;
	char *data;
};

static inline struct cc_queue_end cc_queue_to(const struct cc_link *link, enum cc_queue_kind kind)
{
	return (struct cc_queue_end){ &link->pair.out->queues[kind],
				      link->pair.data_out + kind * CC_QUEUE_BYTES };
}

static inline struct cc_queue_end cc_queue_from(const struct cc_link *link, enum cc_queue_kind kind)
{
	return (struct cc_queue_end){ &link->pair.in->queues[kind],
				      link->pair.data_in + kind * CC_QUEUE_BYTES };
}

static inline struct cc_fragment_header *cc_fragment(struct cc_queue_end end, uint32_t number)
{
	return &end.queue->fragments[number % CC_QUEUE_FRAGMENTS];
}

static inline char *cc_fragment_data(struct cc_queue_end end, uint32_t number, size_t bytes)
{
	if (bytes <= CC_LITTLE_BYTES)
		return cc_fragment(end, number)->little;
	return end.data + number % CC_QUEUE_FRAGMENTS * CC_FRAGMENT_BYTES;
}

/* Waits until @peer has taken the fragments up to @number. A step: it returns 0 or CC_BLOCKED. */
static inline int cc_await_taken(struct cc_comm *comm, enum cc_queue_kind kind, unsigned int peer,
				 uint32_t number, struct cc_obstacles *obstacles)
{
	struct cc_link *link = cc_link(comm, peer);
	uint32_t *known = &link->out[kind].known_taken, *taken, seen;

	if (cc_reached(*known, number))
		return 0;
	taken = &link->pair.out->queues[kind].taken;
	seen = cc_rung(taken);
	*known = seen - comm->origin;
	if (!cc_reached(*known, number))
		return cc_block_anew(obstacles, taken, seen, peer);
	if (cc_is_traced(comm->traced))
		cc_record_wait(comm, peer,
			       kind == CC_MESSAGES ? CC_TRACE_BELL_FRAGMENT_TAKEN :
						     CC_TRACE_BELL_RELAYED_TAKEN,
			       *known);
	return 0;
}

/* Waits until the next fragment to @peer may be written. */
static inline int cc_await_room(struct cc_comm *comm, enum cc_queue_kind kind, unsigned int peer,
				struct cc_obstacles *obstacles)
{
	uint32_t next = cc_link(comm, peer)->out[kind].posted + 1;

	return cc_await_taken(comm, kind, peer, next - CC_QUEUE_FRAGMENTS, obstacles);
}

#endif
