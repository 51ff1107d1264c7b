/* SPDX-License-Identifier: MIT */
/* A message between hosts. */
#ifndef CC_MESSAGE_REMOTE_MESSAGE_H
#define CC_MESSAGE_REMOTE_MESSAGE_H

#include "comm/stall.h"
#include "message/description.h"

/* It starts as zeros. */
struct cc_remote_message {
	struct cc_stall stall;
	size_t done; /* bytes of the stream, the header's too */
	struct cc_message_header {
		uint64_t count;
		uint64_t dtype;
	} header;
};

/* Returns 0, CC_BLOCKED or an error. */
int cc_remote_message_step(struct cc_comm *comm, const struct cc_message *message,
			   struct cc_remote_message *progress, struct cc_obstacles *obstacles);

#endif
