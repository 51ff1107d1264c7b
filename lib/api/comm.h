/* SPDX-License-Identifier: MIT */
/* The object behind a communicator's handle. */
#ifndef CC_API_COMM_H
#define CC_API_COMM_H

#include <errno.h>

#include "api/config.h"
#include "base/process.h"
#include "health/failure.h"
#include "stream/queue.h"

/* The first of the communicators that one was split from, and this rank's number there. */
struct cc_family {
	uint64_t group; /* 0: it was not split from any */
	unsigned int rank;
};

struct collcomm_comm {
	struct cc_comm core;
	struct cc_trace *trace; /* of the calls to come; NULL: they are not traced */
	struct cc_queue queue;
	unsigned int registrations_recorded; /* and not yet run */
	struct cc_config config; /* for its parts */
	struct cc_trace *trace_file; /* it stays open when tracing stops */
	struct cc_family family;
};

/* Puts the function's name before the thread's last error, and returns @err. */
__cold int cc_report(const char *function, int err);

/* Whether the handle may be used at all. */
static inline int cc_check_comm(const struct collcomm_comm *comm)
{
	if (unlikely(!comm))
		return cc_error(-EINVAL, "comm is NULL");
	if (unlikely(comm->core.transport.process != cc_process_token))
		return cc_error(-EINVAL,
				"the communicator belongs to the parent of this forked process; make a new one");
	return 0;
}

/* Whether an operation may start, or be queued. */
static inline int cc_check_working(struct collcomm_comm *comm)
{
	return cc_check_comm(comm) ?: cc_check_any_failure(&comm->core);
}

/*
 * Meets the other ranks. A rank that has failed passes @err, to tell them. After a failure *@made
 * is NULL, or still to be freed.
 */
int cc_comm_join(struct collcomm_comm **made, struct cc_config *config, int err);
void cc_comm_free(struct collcomm_comm *comm);

/* Whether the directory in COLLCOMM_TRACE, if there is one, can be written. */
int cc_check_trace_setting(void);
int cc_comm_trace_if_asked(struct collcomm_comm *comm);
/* @trace is NULL if the parent has none. */
int cc_comm_inherit_trace(struct collcomm_comm *part, const struct collcomm_comm *parent,
			  const struct cc_trace *trace);

#endif
