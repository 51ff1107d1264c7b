/* SPDX-License-Identifier: MIT */
/*
 * Streams of bytes, as a trace sees them. On a wire a message's last byte is its doorbell, so both
 * ends count messages, traced or not, in cc_link.streamed. A ring has a real doorbell, its count of
 * bytes; for a rank of this host that field holds the last count that a trace has seen.
 */
#ifndef CC_EXEC_PASSAGE_H
#define CC_EXEC_PASSAGE_H

#include "comm/tracing.h"
#include "channel/tcp/net.h"

/* Sends and receives have this one, and a wide plan's planes those before it. */
#define CC_MESSAGE_STREAM CC_LANES

/* What one try has moved of a message. */
struct cc_passage {
	struct cc_wire *wire;
	size_t bytes; /* without the header's */
	bool receives;
	bool ends;
};

void cc_record_transfers(struct cc_comm *comm, unsigned int stream,
			 const struct cc_passage *passages, unsigned int count);

static inline void cc_note_transfers(struct cc_comm *comm, unsigned int stream,
				     const struct cc_passage *passages, unsigned int count)
{
	for (const struct cc_passage *passage = passages; passage < passages + count; passage++)
		comm->streamed[passage->wire->peer][passage->receives][stream] += passage->ends;
	if (cc_is_traced(comm->traced) && count)
		cc_record_transfers(comm, stream, passages, count);
}

#endif
