/* SPDX-License-Identifier: MIT */
/* The object behind a communicator's handle. */
#ifndef CC_API_COMM_H
#define CC_API_COMM_H

#include <errno.h>

#include "api/config.h"
#include "base/process.h"
#include "exec/failure.h"
#include "queue/queue.h"

struct collcomm_comm {
	struct cc_engine engine;
	struct cc_queue queue;
	unsigned int registrations_recorded; /* and not yet run */
	struct cc_config config; /* for its parts */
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

/* Whether an operation may start, or be queued. */
static inline int cc_check_working(struct collcomm_comm *comm)
{
	return cc_check_comm(comm) ?: cc_check_any_failure(&comm->engine);
}

/*
 * Meets the other ranks. A rank that has failed passes @err, to tell them. After a failure *@made
 * is NULL, or still to be freed.
 */
int cc_comm_join(struct collcomm_comm **made, struct cc_config *config, int err);
void cc_comm_free(struct collcomm_comm *comm);

#endif
