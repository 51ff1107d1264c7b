/* SPDX-License-Identifier: MIT */
/* Finds out why a wait will never end, and ends the communicator on all ranks. */
#ifndef CC_EXEC_FAILURE_H
#define CC_EXEC_FAILURE_H

#include "comm/wait.h"
#include "health/closing.h"

extern const struct cc_diagnosis cc_collective_diagnosis;

/* For an operation that needs one peer alone. */
#define CC_PAIR_DIAGNOSIS(deed)                       \
	{                                             \
		cc_check_pair, cc_time_out_pair, deed \
	}
int cc_check_pair(struct cc_comm *comm, const struct cc_obstacles *obstacles, bool thorough);
int cc_time_out_pair(struct cc_comm *comm, const struct cc_obstacles *obstacles);

/*
 * The functions that return an error have made it the thread's last error. It is the first failure
 * of any rank, which may not be the one that they were given.
 */

/* This rank cannot go on, for the reason in the thread's last error. */
__cold int cc_fail_here(struct cc_comm *comm, int err);
__cold int cc_fail_disagreement(struct cc_comm *comm, const struct cc_signature *mine,
				unsigned int peer, const struct cc_signature *theirs);
__cold int cc_fail_uneven(struct cc_comm *comm, const struct cc_signature *call,
			  unsigned int sender, uint64_t sent, uint64_t expected);
/* @peer has gone, is closing or is late, and has not done @deed, such as "send a signal". */
__cold int cc_fail_departure(struct cc_comm *comm, unsigned int peer, const char *deed);
__cold int cc_fail_lateness(struct cc_comm *comm, unsigned int peer, const char *deed,
			    int timeout_ms);
/* @peer has gone or is closing without the current call. The second asks the network how. */
__cold int cc_fail_absence(struct cc_comm *comm, unsigned int peer, enum cc_presence presence);
__cold int cc_fail_missed(struct cc_comm *comm, unsigned int peer);
__cold int cc_fail_refusal(struct cc_comm *comm, unsigned int refuser,
			   const struct cc_signature *refused, unsigned int caller,
			   struct cc_signature call);
/* For the reason in the thread's last error, which is not this rank's fault. */
__cold int cc_fail(struct cc_comm *comm, int err);
__cold int cc_adopt_failure(struct cc_comm *comm, uint64_t failure);

/* Fails if any peer is gone, has refused the current call or has made another. */
__cold int cc_check_peers(struct cc_comm *comm);

/* net_failure.c: the diagnosis of a collective across hosts. */
__cold int cc_check_across_hosts(struct cc_comm *comm, bool thorough);
__cold int cc_time_out_across_hosts(struct cc_comm *comm, const struct cc_obstacles *obstacles);

/* The first makes the thread's last error, and the second adds to it. */
__cold void cc_explain_lateness(const struct cc_comm *comm, const bool *late, bool arrived,
				int timeout_ms);
__cold void cc_add_whereabouts(const struct cc_comm *comm, unsigned int rank,
			       struct cc_signature last);

/* This rank gives up the current exchange for a failure of a later one. Its peers must follow. */
__cold void cc_spread_failure(struct cc_comm *comm);

/* Fails if some rank has ended the current exchange, or an earlier one. */
static inline int cc_check_failure(struct cc_comm *comm)
{
	uint64_t failure = cc_read_failure(comm->transport.board);

	if (likely(!failure) || !cc_reached(comm->turn, cc_failure_stamp(failure)))
		return 0;
	return cc_adopt_failure(comm, failure);
}

/* For all but a collective that is under way. */
static inline int cc_check_any_failure(struct cc_comm *comm)
{
	uint64_t failure = cc_read_failure(comm->transport.board);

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
