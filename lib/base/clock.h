/* SPDX-License-Identifier: MIT */
/* Monotonic time, in nanoseconds. */
#ifndef CC_BASE_CLOCK_H
#define CC_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define CC_USEC ((uint64_t)1000)
#define CC_MSEC (1000 * CC_USEC)
#define CC_SEC (1000 * CC_MSEC)
#define CC_NEVER UINT64_MAX

static inline uint64_t cc_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * CC_SEC + now.tv_nsec;
}

static inline uint64_t cc_deadline(uint64_t start, int timeout_ms)
{
	return timeout_ms < 0 ? CC_NEVER : start + timeout_ms * CC_MSEC;
}

static inline struct timespec cc_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = ns / CC_SEC, .tv_nsec = ns % CC_SEC };
}

static inline void cc_nap(uint64_t ns)
{
	struct timespec span = cc_timespec(ns);

	nanosleep(&span, NULL);
}

#endif
