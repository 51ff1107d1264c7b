/* SPDX-License-Identifier: MIT */
/* How all entry points check a communicator, and report an error. */
#ifndef CC_API_REPORT_H
#define CC_API_REPORT_H

#include <errno.h>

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

#endif
