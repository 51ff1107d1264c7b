/* SPDX-License-Identifier: MIT */
/* What depends on the kind of an operation. @collective is the state of the one under way. */
#ifndef CC_STREAM_STEP_H
#define CC_STREAM_STEP_H

#include "stream/operation.h"

/* At once, in the order of the calls. Returns its ordering queue, such as @collectives, or NULL. */
struct cc_operation **cc_operation_admit(struct cc_comm *comm, struct cc_operation *operation,
					 struct cc_operation **collectives);
/* Returns 0, CC_BLOCKED or an error. */
int cc_operation_step(struct cc_comm *comm, struct cc_operation *operation,
		      struct cc_progress *collective);
/* For one that has started, after any failure. */
void cc_operation_abandon(struct cc_comm *comm, struct cc_operation *operation,
			  struct cc_progress *collective, int err);
bool cc_operation_uses(const struct cc_comm *comm, const struct cc_operation *operation,
		       const struct cc_progress *collective, const struct cc_window *window);

#endif
