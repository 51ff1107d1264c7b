/* SPDX-License-Identifier: MIT */
/* The checks that all entry points make of a communicator. */
#ifndef CC_API_COMM_H
#define CC_API_COMM_H

#include <errno.h>

#include "api/config.h"
#include "base/process.h"
#include "health/failure.h"
#include "setup/handle.h"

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

/* Whether the directory in COLLCOMM_TRACE, if there is one, can be written. */
int cc_check_trace_setting(void);
int cc_comm_trace_if_asked(struct collcomm_comm *comm);
/* @trace is NULL if the parent has none. */
int cc_comm_inherit_trace(struct collcomm_comm *part, const struct collcomm_comm *parent,
			  const struct cc_trace *trace);

#endif
