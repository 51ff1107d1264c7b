/* SPDX-License-Identifier: MIT */
/* What the calls of all operations share: their checks, and the choice of where they run. */
#ifndef CC_API_ENTRY_H
#define CC_API_ENTRY_H

#include "api/comm.h"

/* How many groups the calling thread is in. */
extern __thread unsigned int cc_group_depth __attribute__((visibility("hidden")));

static __always_inline int cc_check_not_in_callback(void)
{
	return unlikely(cc_in_callback) ?
		       cc_error(-EINVAL, "a stream's callback cannot call this") :
		       0;
}

/* For a call that may block, and that a group does not record. */
int cc_check_may_block(void);

static __always_inline int cc_check_entry(struct collcomm_comm *comm)
{
	return cc_check_not_in_callback() ?: cc_check_working(comm);
}

/* NULL passes. */
static __always_inline int cc_check_stream(const struct collcomm_stream *stream)
{
	if (stream && unlikely(stream->process != cc_process_token))
		return cc_error(-EINVAL,
				"the stream belongs to the parent of this forked process; make a new one");
	return 0;
}

static __always_inline int cc_check_index(const char *name, int value, int limit)
{
	if (unlikely(value < 0 || value >= limit))
		return cc_error(-EINVAL, "%s is %d; it must be 0 to %d", name, value, limit - 1);
	return 0;
}

static __always_inline int cc_check_elements(size_t count, int dtype)
{
	if (unlikely(cc_check_index("dtype", dtype, CC_DTYPES)))
		return -EINVAL;
	if (unlikely(count > CC_MAX_COUNT))
		return cc_error(-EINVAL, "count is %zu; it must be at most 2^48", count);
	return 0;
}

/* Of @count elements, each of 2^@shift bytes. */
static __always_inline int cc_check_buffer(const char *name, const void *buf, size_t count,
					   unsigned int shift)
{
	if (unlikely(!count))
		return 0;
	if (unlikely(!buf))
		return cc_error(-EINVAL, "%s is NULL", name);
	if (unlikely((uintptr_t)buf & ((1U << shift) - 1)))
		return cc_error(-EINVAL, "%s, %p, is not aligned for elements of %u bytes", name,
				buf, 1U << shift);
	if (unlikely((uintptr_t)buf + (count << shift) < (uintptr_t)buf))
		return cc_error(-EINVAL, "%s runs past the end of memory", name);
	return 0;
}

static inline int cc_explain_unknown_window(void)
{
	return cc_error(-EINVAL,
			"the window is not one of this communicator's, or was deregistered");
}

/* Whether an operation runs in its call, with no other beside it, and with no scheduler. */
static __always_inline bool cc_runs_alone(struct collcomm_comm *comm,
					  const struct collcomm_stream *stream)
{
	return likely(!stream && !cc_group_depth) && !cc_is_traced(comm->trace) &&
	       cc_queue_is_idle(&comm->queue);
}

/*
 * Otherwise it is made, filled in and submitted. Making it fails if the group is full, or else ends
 * the communicator. It has @extra_bytes of extra memory.
 */
int cc_operation_make(struct cc_operation **made, struct collcomm_comm *comm,
		      enum cc_operation_kind kind, struct collcomm_stream *stream,
		      size_t extra_bytes);
/* Records it in the group, or queues it, or completes it. */
int cc_operation_submit(struct cc_operation *operation);

/* Like cc_report(), for an operation: its group's end will return the error too. */
__cold int cc_reject(const char *function, int err);
/* The same for a collective with a bad argument, which still takes its turn. */
__cold int cc_refuse(const char *function, int err, struct collcomm_comm *comm,
		     struct cc_signature signature);

static __always_inline int cc_conclude(const char *function, int err)
{
	return unlikely(err) ? cc_reject(function, err) : 0;
}

#endif
