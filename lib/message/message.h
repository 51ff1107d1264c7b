/* SPDX-License-Identifier: MIT */
/* A send or a receive. */
#ifndef CC_EXEC_MESSAGE_H
#define CC_EXEC_MESSAGE_H

#include "comm/link.h"
#include "window/remote.h"

struct cc_message {
	char *data; /* a send only reads it */
	size_t count;
	uint16_t peer;
	uint8_t dtype;
	bool receives;
	bool offloads; /* a receive's copy from a window goes to an engine, if there is one */
};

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
	struct cc_remote_progress remote;
};

static inline struct cc_span cc_message_span(const struct cc_message *message)
{
	return (struct cc_span){ message->data, message->count << cc_dtype_shift(message->dtype) };
}

static inline void cc_message_prepare(struct cc_message_progress *progress)
{
	progress->stage = CC_UNSTARTED;
	progress->done = 0;
	progress->remote = (struct cc_remote_progress){};
}

const struct cc_diagnosis *cc_message_diagnosis(const struct cc_message *message);

/* The sender has @count elements of @dtype, which this receive does not expect. */
__cold int cc_fail_mismatch(struct cc_comm *comm, const struct cc_message *message, uint64_t count,
			    unsigned int dtype);

/* Returns 0, CC_BLOCKED or an error. */
int cc_message_step(struct cc_comm *comm, const struct cc_message *message,
		    struct cc_message_progress *progress, struct cc_obstacles *obstacles);
/* Follows any error, and cc_offload_cancel(). */
void cc_message_abandon(struct cc_comm *comm, struct cc_message_progress *progress);

/* For a rank that has nothing else under way. */
int cc_message_execute(struct cc_comm *comm, const struct cc_message *message);

#endif
