/* SPDX-License-Identifier: MIT */
/* What a send or a receive is to do, wherever its peer is. */
#ifndef CC_MESSAGE_DESCRIPTION_H
#define CC_MESSAGE_DESCRIPTION_H

#include "comm/link.h"

struct cc_message {
	char *data; /* a send only reads it */
	size_t count;
	uint16_t peer;
	uint8_t dtype;
	bool receives;
	bool offloads; /* a receive's copy from a window goes to an engine, if there is one */
};

static inline struct cc_span cc_message_span(const struct cc_message *message)
{
	return (struct cc_span){ message->data, message->count << cc_dtype_shift(message->dtype) };
}

/* The sender has @count elements of @dtype, which this receive does not expect. */
__cold int cc_fail_mismatch(struct cc_comm *comm, const struct cc_message *message, uint64_t count,
			    unsigned int dtype);

#endif
