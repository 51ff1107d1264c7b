/* SPDX-License-Identifier: MIT */
/* Doorbells, and waiting for them. selftests/models/doorbell.pml models the sleep and the wake. */
#ifndef CC_EXEC_WAIT_H
#define CC_EXEC_WAIT_H

#include "exec/engine.h"

/* What a step returns when it cannot go on yet. Otherwise it is 0 or an error. */
#define CC_BLOCKED 1

/* The doorbells that block a run. It can go on once any has changed. */
struct cc_obstacles {
	unsigned int count;
	struct cc_obstacle {
		const uint32_t *bell;
		uint32_t seen;
		unsigned int peer;
	} list[CC_MAX_PLANES];
	/* The data that the first one announces, if it is few enough lines to fetch with it. */
	const char *announced;
	size_t announced_bytes;
	uint64_t since; /* when the timeout began to run; 0: not yet */
};

static inline int cc_block_on(struct cc_obstacles *obstacles, const uint32_t *bell, uint32_t seen,
			      unsigned int peer)
{
	obstacles->list[obstacles->count++] = (struct cc_obstacle){ bell, seen, peer };
	return CC_BLOCKED;
}

static inline void cc_ring(uint32_t *bell, uint32_t value)
{
	/* Publishes this rank's writes, and ends its reads. Pairs with the acquire in cc_rung(). */
	smp_store_release(bell, value);
}

static inline uint32_t cc_rung(const uint32_t *bell)
{
	/* Pairs with the release in cc_ring(). */
	return smp_load_acquire(bell);
}

/* Comes between cc_ring() and cc_wake_if_waiting(). */
static inline void cc_fence_rings(void)
{
	/* Orders the rings before the reading of sleep flags. Pairs with the barrier in doze(). */
	smp_mb();
}

static inline void cc_prefetch(const char *data, size_t bytes)
{
	for (size_t offset = 0; offset < bytes; offset += CC_LINE)
		__builtin_prefetch(data + offset);
}

static inline bool cc_any_cleared(const struct cc_obstacles *obstacles)
{
	for (unsigned int i = 0; i < obstacles->count; i++)
		if (READ_ONCE(*obstacles->list[i].bell) != obstacles->list[i].seen)
			return true;
	return false;
}

int cc_wait_long(struct cc_engine *engine, struct cc_obstacles *obstacles);

/* Polls before the clock is first read: a few microseconds, which most waits end within. */
#define CC_QUICK_POLLS 64

/* Returns 0 once an obstacle has cleared, or the error that ends the communicator. */
static inline int cc_wait(struct cc_engine *engine, struct cc_obstacles *obstacles)
{
	for (int polls = engine->patience == CC_YIELD ? 0 : CC_QUICK_POLLS; polls; polls--) {
		cpu_relax();
		/*
		 * Otherwise the data's cache misses would start only once the doorbell's had ended.
		 */
		cc_prefetch(obstacles->announced, obstacles->announced_bytes);
		if (cc_any_cleared(obstacles))
			return 0;
	}
	return cc_wait_long(engine, obstacles);
}

#endif
