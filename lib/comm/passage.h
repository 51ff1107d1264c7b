/* SPDX-License-Identifier: MIT */
/*
 * Streams of bytes, as a trace sees them. A message's last byte is its doorbell, so both ends count
 * messages, traced or not.
 */
#ifndef CC_COMM_PASSAGE_H
#define CC_COMM_PASSAGE_H

#include "comm/tracing.h"
#include "channel/tcp/net.h"

/* What one try has moved of a message. */
struct cc_passage {
	struct cc_net_stream *stream;
	size_t bytes; /* without the header's */
	bool receives;
	bool ends;
};

void cc_record_transfers(struct cc_comm *comm, enum cc_stream_kind kind,
			 const struct cc_passage *passages, unsigned int count);

static inline void cc_note_transfers(struct cc_comm *comm, enum cc_stream_kind kind,
				     const struct cc_passage *passages, unsigned int count)
{
	for (const struct cc_passage *passage = passages; passage < passages + count; passage++)
		comm->streamed[passage->stream->peer][passage->receives][kind] += passage->ends;
	if (cc_is_traced(comm->traced) && count)
		cc_record_transfers(comm, kind, passages, count);
}

#endif
