/* SPDX-License-Identifier: MIT */
/* Ending a communicator on all of its ranks. */
#ifndef CC_COMM_FAILURE_H
#define CC_COMM_FAILURE_H

#include "comm/comm.h"
#include "health/failure.h"

/*
 * The functions that return an error have made it the thread's last error. It is the first failure
 * of any rank, which may not be the one that they were given.
 */

/* This rank cannot go on, for the reason in the thread's last error. */
__cold int cc_fail_here(struct cc_comm *comm, int err);
/* @peer has gone, is closing or is late, and has not done @deed, such as "send a signal". */
__cold int cc_fail_departure(struct cc_comm *comm, unsigned int peer, const char *deed);
__cold int cc_fail_lateness(struct cc_comm *comm, unsigned int peer, const char *deed,
			    int timeout_ms);
/* For the reason in the thread's last error, which is not this rank's fault. */
__cold int cc_fail(struct cc_comm *comm, int err);
/* The same for an earlier call than the current one. */
__cold int cc_fail_turn(struct cc_comm *comm, uint32_t turn, int err);
__cold int cc_adopt_failure(struct cc_comm *comm, uint64_t failure);

/* Such as "died or exited". */
const char *cc_describe_departure(const struct cc_comm *comm, unsigned int peer,
				  enum cc_presence presence);

/* This rank gives up the current exchange for a failure of a later one. Its peers must follow. */
__cold void cc_spread_failure(struct cc_comm *comm);

/* Fails if some rank has ended the current exchange, or an earlier one. */
static inline int cc_check_failure(struct cc_comm *comm)
{
	uint64_t failure = cc_read_failure(comm->transport.status);

	if (likely(!failure) || !cc_reached(comm->turn, cc_failure_stamp(failure)))
		return 0;
	return cc_adopt_failure(comm, failure);
}

/* For all but a collective that is under way. */
static inline int cc_check_any_failure(struct cc_comm *comm)
{
	uint64_t failure = cc_read_failure(comm->transport.status);

	return unlikely(failure) ? cc_adopt_failure(comm, failure) : 0;
}

/* Any thread may call this, cc_fail_here() and cc_check_any_failure(). */
void cc_abort(struct cc_comm *comm);

/*
 * An exit handler can tear a rank down in the middle of a zero-copy call. Its peers must hear of
 * that before its pinned pages turn to zeros.
 */
static inline void cc_abort_if_unfinished(struct cc_comm *comm)
{
	if (READ_ONCE(comm->self->in_windows))
		cc_abort(comm);
}

/*
 * Ranks that are threads use each other's addresses. After a failure, this waits for those that may
 * still be working on this rank's buffers, so that its caller can free them.
 */
void cc_await_sibling_threads(struct cc_comm *comm);

static inline uint64_t cc_windows_mark(const struct cc_comm *comm)
{
	return (uint64_t)1 << 32 | comm->turn;
}

#endif
