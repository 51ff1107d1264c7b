/* SPDX-License-Identifier: MIT */
/* Copies that go to an engine. Whatever an engine turns down, the CPU does instead. */
#ifndef CC_WINDOW_OFFLOAD_H
#define CC_WINDOW_OFFLOAD_H

#include "comm/wait.h"

/* What cc_offload_step() returns for a copy that is still to be done. */
#define CC_DECLINED 2

/* Finds this rank's memory in a pinned window, or pins it for now. The handle says if it could. */
bool cc_offload_hold(struct cc_comm *comm, struct cc_pinned *pinned, struct cc_span span);
void cc_offload_release(struct cc_comm *comm, struct cc_pinned *pinned);

/* If it returns true, the copy must be stepped to its end, and then ended. */
bool cc_offload_start(struct cc_comm *comm, struct cc_copy *copy,
		      const struct cc_obstacles *obstacles);
/* Returns 0, CC_BLOCKED, CC_DECLINED or an error. */
int cc_offload_step(struct cc_comm *comm, const struct cc_copy *copy,
		    struct cc_obstacles *obstacles);
void cc_offload_end(struct cc_comm *comm, const struct cc_copy *copy);

/* Blocks until some copy has completed. If none is pending, another operation will go on. */
static inline int cc_block_on_engines(const struct cc_comm *comm, struct cc_obstacles *obstacles)
{
	const struct cc_transport *transport = &comm->transport;

	if (!transport->copies_pending)
		return CC_BLOCKED;
	return cc_block_on(obstacles, transport->completions, transport->completions_seen,
			   CC_NO_PEER);
}

/* Submits, and collects results. Returns whether there were any. */
static inline bool cc_offload_poll(struct cc_comm *comm)
{
	struct cc_transport *transport = &comm->transport;

	return unlikely(transport->copies_pending) && transport->ops->copy_poll(transport);
}

/*
 * After the failure @err, and before any copy's memory is let go. Returns @err; or -EBUSY, which it
 * explains, if an engine still holds that memory.
 */
int cc_offload_cancel(struct cc_comm *comm, int err);

/* Returns -EBUSY, and explains it, if an engine still holds memory that has been unpinned. */
int cc_check_engines(struct cc_comm *comm);

#endif
