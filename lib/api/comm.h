/* SPDX-License-Identifier: MIT */
/* The objects behind the public handles. */
#ifndef CC_API_COMM_H
#define CC_API_COMM_H

#include <errno.h>

#include "base/process.h"
#include "exec/failure.h"

#define CC_MAX_WINDOWS 4096
#define CC_MAX_COUNT ((size_t)1 << 48)

struct collcomm_window {
	struct cc_window window;
	TAILQ_ENTRY(collcomm_window) link;
	struct cc_window_view views[];
};

struct collcomm_comm {
	struct cc_engine engine;
	TAILQ_HEAD(, collcomm_window) windows; /* oldest first, so that all ranks find the same */
	unsigned int nwindows;
	uint64_t registrations;
};

/* Puts the function's name before the thread's last error, and returns @err. */
__cold int cc_report(const char *function, int err);

/* Whether the handle may be used at all. */
static inline int cc_check_comm(const struct collcomm_comm *comm)
{
	if (unlikely(!comm))
		return cc_error(-EINVAL, "comm is NULL");
	if (unlikely(comm->engine.transport.process != cc_process_token))
		return cc_error(-EINVAL,
				"the communicator belongs to the parent of this forked process; make a new one");
	return 0;
}

/* Whether a collective may start. Between calls, any failure is of the next one or earlier. */
static inline int cc_check_working(struct collcomm_comm *comm)
{
	uint64_t failure;
	int err = cc_check_comm(comm);

	if (unlikely(err))
		return err;
	failure = cc_read_failure(comm->engine.transport.board);
	return unlikely(failure) ? cc_adopt_failure(&comm->engine, failure) : 0;
}

/* The oldest window that holds the bytes and that all peers reach, or NULL. */
const struct cc_window *cc_find_window(struct collcomm_comm *comm, const void *buf, size_t size);
void cc_drop_window(struct collcomm_comm *comm, struct collcomm_window *window);

#endif
