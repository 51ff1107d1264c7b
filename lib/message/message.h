/* SPDX-License-Identifier: MIT */
/* A send or a receive. */
#ifndef CC_MESSAGE_MESSAGE_H
#define CC_MESSAGE_MESSAGE_H

#include "message/remote_message.h"

struct cc_message_progress {
	enum {
		CC_UNSTARTED,
		CC_OFFERED,
		CC_FRAGMENTED,
		CC_OFFLOADED
	} stage;
	size_t done; /* bytes */
	const struct cc_window *window; /* that an engine reads */
	struct cc_pinned destination;
	struct cc_copy copy;
	struct cc_remote_message remote;
};

static inline void cc_message_prepare(struct cc_message_progress *progress)
{
	progress->stage = CC_UNSTARTED;
	progress->done = 0;
	progress->remote = (struct cc_remote_message){};
}

const struct cc_diagnosis *cc_message_diagnosis(const struct cc_message *message);

/* Returns 0, CC_BLOCKED or an error. */
int cc_message_step(struct cc_comm *comm, const struct cc_message *message,
		    struct cc_message_progress *progress, struct cc_obstacles *obstacles);
/* Follows any error, and cc_offload_cancel(). */
void cc_message_abandon(struct cc_comm *comm, struct cc_message_progress *progress);

/* For a rank that has nothing else under way. */
int cc_message_execute(struct cc_comm *comm, const struct cc_message *message);

#endif
