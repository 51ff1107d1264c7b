/* SPDX-License-Identifier: MIT */
/* Calls that return before the other ranks have come: see collcomm_config.early_returns. */
#ifndef CC_API_EARLY_H
#define CC_API_EARLY_H

#include "api/group.h"

static __always_inline bool cc_returns_early(const struct collcomm_comm *comm,
					     const struct cc_call *call, struct cc_shape shape,
					     const struct collcomm_stream *stream)
{
	if (shape.pattern != CC_PATTERN_BROADCAST && shape.pattern != CC_PATTERN_REDUCE)
		return false;
	return unlikely(comm->config.early_returns) && !stream && !cc_group_depth &&
	       (shape.root == comm->core.transport.rank) ==
		       (shape.pattern == CC_PATTERN_BROADCAST) &&
	       call->count << call->shift[CC_IN] <= COLLCOMM_EARLY_RETURN_BYTES;
}

/* For a call that has passed its checks. Returns 0, or what has ended the communicator. */
int cc_return_early(struct collcomm_comm *comm, struct cc_call *call);

#endif
