/* SPDX-License-Identifier: MIT */
/* Messages and puts between hosts. The steps return 0, CC_BLOCKED or an error. */
#ifndef CC_EXEC_REMOTE_H
#define CC_EXEC_REMOTE_H

#include "comm/stall.h"

/* It starts as zeros. */
struct cc_remote_progress {
	struct cc_stall stall;
	struct cc_wire *wire; /* that a put has begun on */
	size_t done; /* bytes of the stream, a header's too */
	size_t written; /* and those that went straight into a window */
	struct cc_message_header {
		uint64_t count;
		uint64_t dtype;
	} header;
};

struct cc_message;
struct cc_put;

int cc_remote_message_step(struct cc_comm *comm, const struct cc_message *message,
			   struct cc_remote_progress *progress, struct cc_obstacles *obstacles);
int cc_remote_put_step(struct cc_comm *comm, const struct cc_put *put,
		       struct cc_remote_progress *progress, struct cc_obstacles *obstacles);

/* Follows any error. */
void cc_remote_put_abandon(struct cc_remote_progress *progress);

/* A cc_land_fn, whose argument is the communicator. */
bool cc_land_remote_puts(void *comm, struct cc_wire *wire);

#endif
