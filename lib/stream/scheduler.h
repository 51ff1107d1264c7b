/* SPDX-License-Identifier: MIT */
/* Advances one communicator's operations side by side, in one thread, within their orders. */
#ifndef CC_STREAM_SCHEDULER_H
#define CC_STREAM_SCHEDULER_H

#include "stream/queue.h"

void cc_scheduler_init(struct cc_scheduler *scheduler, struct cc_queue *queue);

static inline bool cc_scheduler_is_idle(const struct cc_scheduler *scheduler)
{
	return TAILQ_EMPTY(&scheduler->live);
}

/* Takes a chain of operations that has the latest first. */
void cc_scheduler_admit(struct cc_scheduler *scheduler, struct cc_operation *latest);

/* Steps each that may run. Returns true if it should be called again before any waiting. */
bool cc_scheduler_pass(struct cc_scheduler *scheduler);

/* Ends all with the thread's last error. */
__cold void cc_scheduler_fail(struct cc_scheduler *scheduler, int err);

#endif
