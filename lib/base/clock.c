// SPDX-License-Identifier: MIT
/*
 * Nothing tells a library that its process was stopped or frozen. But a thread that waits for a
 * deadline reads the clock every CC_TICK, so a much longer gap between two readings means that the
 * process did not run, or that none of its threads was waiting. Neither counts towards a timeout.
 */
#include "base/barrier.h"
#include "base/clock.h"
#include "base/util.h"

#define LONGEST_GAP (5 * CC_TICK / 2)

static uint64_t uncounted;
static uint64_t last_reading;

uint64_t cc_run_time_after_blocking(uint64_t longest)
{
	for (;;) {
		/* This is read first, so a thread that is preempted here finds no false gap. */
		uint64_t now = cc_now();
		/* Pairs with the second exchange below, and so sees what the first stored. */
		uint64_t last = smp_load_acquire(&last_reading);
		uint64_t skipped = READ_ONCE(uncounted);

		if (now <= last + skipped)
			return last;
		now -= skipped;
		if (last && now - last > max_size(longest, LONGEST_GAP)) {
			if (!try_cmpxchg(&uncounted, &skipped, skipped + now - last - CC_TICK))
				continue;
			now = last + CC_TICK;
		}
		if (try_cmpxchg(&last_reading, &last, now))
			return now;
	}
}

uint64_t cc_sleep_span(uint64_t deadline)
{
	uint64_t now = cc_run_time();

	return deadline > now ? min_size(deadline - now, CC_TICK) : 0;
}

void cc_pause(uint64_t ns)
{
	uint64_t end = cc_run_time() + ns;

	while ((ns = cc_sleep_span(end)))
		cc_nap(ns);
}
