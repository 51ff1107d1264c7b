/* SPDX-License-Identifier: MIT */
/* Monotonic time, and the time for which the process has run, in nanoseconds. */
#ifndef CC_BASE_CLOCK_H
#define CC_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define CC_USEC ((uint64_t)1000)
#define CC_MSEC (1000 * CC_USEC)
#define CC_SEC (1000 * CC_MSEC)
#define CC_NEVER UINT64_MAX

/* A thread that waits for a deadline sleeps no longer than this between two readings. */
#define CC_TICK (100 * CC_MSEC)

/* For spinning and for traces. It goes on while the process is suspended, so not for deadlines. */
static inline uint64_t cc_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * CC_SEC + now.tv_nsec;
}

/* Follows a call that cannot be cut into ticks. Its time counts, unless it exceeds @longest. */
uint64_t cc_run_time_after_blocking(uint64_t longest);

/*
 * The clock of every deadline. It stands still while the process is suspended, and while no thread
 * reads it. It is never 0, and means nothing to another process.
 */
static inline uint64_t cc_run_time(void)
{
	return cc_run_time_after_blocking(0);
}

/* How long to sleep before looking at @deadline again; 0 once it has passed. */
uint64_t cc_sleep_span(uint64_t deadline);
/* A nap of any length, all of which counts as run time. */
void cc_pause(uint64_t ns);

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
