// SPDX-License-Identifier: MIT
/*
 * A yield to a rank that is also waiting comes back in microseconds. A yield to a thread that
 * computes loses a whole time slice, whereas a sleeper gets the CPU back as soon as it is woken.
 * Nothing tells a thread which kind shares its CPU, so it times its yields.
 */
#include <sched.h>

#include "base/barrier.h"
#include "base/clock.h"
#include "base/yield.h"

/* Less than any time slice, and many times what a wake-up costs. */
#define SLOW_YIELD (500 * CC_USEC)
/* A longer yield was a stop of the whole process, and says no more than one of this length. */
#define LONGEST_SLICE (10 * CC_MSEC)
/* A pause lasts up to 2^6 slow yields, so trying again costs a few percent at most. */
#define MOST_STRIKES 6
#define QUICK_YIELDS_TO_FORGET 64

static __thread struct {
	uint64_t paused_until;
	unsigned int strikes; /* slow yields, with few quick ones between them */
	unsigned int quick;
} history;

static unsigned int sharers = 1;

void cc_expect_sharers(unsigned int count)
{
	if (count > READ_ONCE(sharers))
		WRITE_ONCE(sharers, count);
}

bool cc_yield(uint64_t now)
{
	uint64_t end;

	if (now < history.paused_until)
		return false;
	sched_yield();
	end = cc_now();
	if (end - now < SLOW_YIELD * READ_ONCE(sharers)) {
		if (++history.quick == QUICK_YIELDS_TO_FORGET)
			history.strikes = 0;
		return true;
	}
	/* One alone is usually the kernel's own work. */
	if (history.strikes)
		history.paused_until =
			end + (min_size(end - now, LONGEST_SLICE) << history.strikes);
	history.strikes = min_size(history.strikes + 1, MOST_STRIKES);
	history.quick = 0;
	return true;
}
