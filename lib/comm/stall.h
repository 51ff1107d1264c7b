/* SPDX-License-Identifier: MIT */
/*
 * Waiting for streams between hosts. They have no doorbell that a step could name, so a step that
 * is stalled is simply taken again. Only after a while does it arm them, and sleep.
 */
#ifndef CC_COMM_STALL_H
#define CC_COMM_STALL_H

#include "comm/wait.h"
#include "channel/tcp/net.h"

/* It starts as zeros. */
struct cc_stall {
	uint64_t since;
	uint32_t wakes;
	bool armed;
};

/* The operation has moved something, so its timeout runs anew. */
static inline void cc_unstall(struct cc_stall *stall, struct cc_obstacles *obstacles)
{
	*stall = (struct cc_stall){};
	obstacles->since = 0;
}

/* Gives the step its obstacle. Returns whether it must first arm the streams that hold it up. */
bool cc_stall(struct cc_comm *comm, struct cc_stall *stall, struct cc_obstacles *obstacles,
	      unsigned int peer);

/*
 * These two are for a stream that has an error. Word of its cause may be on the way, so the first
 * returns 0 for a little while, and then ends the communicator. The second waits for that word, and
 * returns CC_BLOCKED, 0 if the peer has gone, or the error that ends the communicator.
 */
int cc_fail_if_unexplained(struct cc_comm *comm, const struct cc_net_stream *stream);
int cc_await_explanation(struct cc_comm *comm, const struct cc_net_stream *stream,
			 struct cc_obstacles *obstacles);

/* All of the above for one stream. Returns CC_BLOCKED, 0 if the peer has gone, or an error. */
int cc_stall_on_stream(struct cc_comm *comm, struct cc_stall *stall, struct cc_obstacles *obstacles,
		       struct cc_net_stream *stream, bool receives);

/* cc_net_stream_to(), which ends the communicator if there is no memory. */
int cc_find_net_stream(struct cc_comm *comm, unsigned int peer, enum cc_stream_kind kind,
		       struct cc_net_stream **stream);

/* Adds what is left of @bytes at @start, if the first *@skip bytes of the transfer are done. */
static inline void cc_add_piece(struct cc_transfer *transfer, const void *start, size_t bytes,
				size_t *skip)
{
	size_t done = min_size(bytes, *skip);

	*skip -= done;
	if (done < bytes)
		transfer->pieces[transfer->npieces++] =
			(struct iovec){ cc_displace(start, done), bytes - done };
}

#endif
