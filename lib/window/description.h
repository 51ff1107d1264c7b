/* SPDX-License-Identifier: MIT */
/* What a put is to do, wherever its target is. */
#ifndef CC_WINDOW_DESCRIPTION_H
#define CC_WINDOW_DESCRIPTION_H

#include "comm/link.h"

#define CC_NO_SIGNAL (-1)

struct cc_put {
	const char *source;
	size_t bytes;
	const struct cc_window *window; /* NULL for a signal alone */
	size_t offset;
	uint16_t peer;
	uint8_t context;
	int8_t signal;
	uint8_t dtype;
	bool offloads; /* to an engine, if it is large and there is one */
};

/* The count is kept here too: to load it from the peer's cache would be a trip more. */
static __always_inline uint32_t cc_count_signal(struct cc_comm *comm, const struct cc_put *put)
{
	return comm->origin + ++cc_link(comm, put->peer)->signals.sent[put->context][put->signal];
}

#endif
