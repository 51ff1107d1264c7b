/* SPDX-License-Identifier: MIT */
/* The checks that the calls of all operations share. */
#ifndef CC_API_ENTRY_H
#define CC_API_ENTRY_H

#include "api/group.h"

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

#endif
