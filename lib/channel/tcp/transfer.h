/* SPDX-License-Identifier: MIT */
/* What a stream's user does with it. None of these waits. */
#ifndef CC_CHANNEL_TCP_TRANSFER_H
#define CC_CHANNEL_TCP_TRANSFER_H

#include "channel/tcp/fragments.h"

#define CC_MAX_TRANSFERS 16

struct cc_uring;

/* 0 as long as it may yet move something. */
static inline int cc_net_stream_error(const struct cc_net_stream *stream)
{
	return stream->error;
}

/* Records the first error, which the thread's last error explains. */
void cc_net_stream_fail(struct cc_net_stream *stream, int err);

/* For a sender. If it is not open, it starts to connect, or gets its error. */
bool cc_net_stream_open(struct cc_net_stream *stream);
/* After a send that was cut short, the next on that stream goes on with the same bytes. */
void cc_transfer_move(struct cc_transfer *transfer);
/* The same for several, in one submission as far as that goes. Returns false if the ring broke. */
bool cc_transfers_move(struct cc_transfer *transfers, unsigned int count, struct cc_uring *uring);
/* Into a window, if the connection is a queue pair. Returns the bytes that it took. */
size_t cc_net_stream_write(struct cc_net_stream *stream, const void *from, size_t bytes,
			   const struct cc_verbs_region *own, uint64_t to, uint32_t key);
/* Has the card stop reading what it was given to write. The connection is of no more use. */
void cc_net_stream_halt(struct cc_net_stream *stream);
/* Whether what was sent no longer needs this process: its kernel has it, or the peer's card. */
bool cc_net_stream_flush(struct cc_net_stream *stream);
/* If the next move gets nowhere, its user will be woken when another is worth trying. */
void cc_net_stream_arm(struct cc_net_stream *stream, bool receives);

#endif
