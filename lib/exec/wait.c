// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sched.h>

#include "base/clock.h"
#include "exec/failure.h"
#include "exec/wait.h"

/* A sleeper looks for dead peers this often. */
#define PROBE_PERIOD (100 * CC_MSEC)
/* How long an abort of a later call lets this one try to finish. */
#define ABORT_GRACE (250 * CC_MSEC)

/*
 * When each way of waiting ends. Waking costs tens of microseconds, so a rank stays awake several
 * times that long. Even on a CPU of its own it yields before it sleeps, because ranks of other
 * communicators may be there.
 */
static const struct {
	uint64_t spin;
	uint64_t yield;
} phases[] = {
	[CC_SPIN] = { 20 * CC_USEC, 500 * CC_USEC },
	[CC_YIELD] = { 0, 500 * CC_USEC },
	[CC_SLEEP] = { 0, 0 },
};

/* The one peer that can clear these, or CC_ALL_PEERS. */
static unsigned int awaited_peer(const struct cc_obstacles *obstacles)
{
	for (unsigned int i = 1; i < obstacles->count; i++)
		if (obstacles->list[i].peer != obstacles->list[0].peer)
			return CC_ALL_PEERS;
	return obstacles->list[0].peer;
}

static int doze(struct cc_engine *engine, const struct cc_obstacles *obstacles, uint64_t ns)
{
	unsigned int peer = awaited_peer(obstacles);
	uint32_t token = peer == CC_ALL_PEERS ? CC_AWAITS_ANY : peer + 1;
	int err = 0;

	WRITE_ONCE(engine->self->sleeping, token);
	/*
	 * Orders the flag before the second look. Pairs with the barriers in cc_fence_rings() and
	 * cc_wake_all(): either they see the flag, or this sees what they did.
	 */
	smp_mb();
	if (!cc_any_cleared(obstacles)) {
		err = cc_check_failure(engine) ?: cc_check_peers(engine, obstacles->list[0].peer);
		if (!err) {
			engine->sleeps++;
			engine->transport.ops->sleep(&engine->transport, token, ns);
		}
	}
	WRITE_ONCE(engine->self->sleeping, CC_AWAKE);
	return err;
}

/* Probing costs a system call for each rank, so a rank skips it if another has just done it. */
static void probe(struct cc_engine *engine, bool must)
{
	uint32_t *probes = &engine->transport.board->probes;

	if (must || READ_ONCE(*probes) == engine->probes_seen) {
		engine->transport.ops->probe(&engine->transport);
		__atomic_fetch_add(probes, 1, __ATOMIC_RELAXED);
	}
	engine->probes_seen = READ_ONCE(*probes);
}

/* A rank that is ahead has aborted. A stopped peer must not keep this one from hearing of it. */
static int follow_abort(struct cc_engine *engine)
{
	uint64_t failure = cc_read_failure(engine->transport.board);

	if (cc_failure_errno(failure) != -ECANCELED)
		return 0;
	failure = cc_failure(engine->stamp, cc_failure_rank(failure), -ECANCELED);
	return cc_adopt_failure(engine, cc_post_failure(&engine->transport, failure, NULL));
}

static int sleep_until_cleared(struct cc_engine *engine, const struct cc_obstacles *obstacles,
			       uint64_t start)
{
	uint64_t deadline = cc_deadline(obstacles->since, engine->timeout_ms);
	uint64_t next_probe = obstacles->since + PROBE_PERIOD;
	int err = 0;

	while (!err && !cc_any_cleared(obstacles)) {
		uint64_t now = cc_now();

		if (now >= next_probe || now >= deadline) {
			probe(engine, now >= deadline);
			next_probe = now + PROBE_PERIOD;
			err = cc_check_peers(engine, CC_ALL_PEERS);
		}
		if (!err && now - start >= ABORT_GRACE)
			err = follow_abort(engine);
		if (!err && now >= deadline)
			return cc_any_cleared(obstacles) ?
				       0 :
				       cc_fail_timeout(engine, obstacles->list[0].peer);
		err = err ?: doze(engine, obstacles, min_size(next_probe, deadline) - now);
	}
	return err;
}

int cc_wait_long(struct cc_engine *engine, struct cc_obstacles *obstacles)
{
	uint64_t start = cc_now();

	obstacles->since = obstacles->since ?: start;
	for (uint64_t waited = 0; waited < phases[engine->patience].yield;
	     waited = cc_now() - start) {
		if (waited < phases[engine->patience].spin)
			cpu_relax();
		else
			sched_yield();
		if (cc_any_cleared(obstacles))
			return 0;
	}
	return sleep_until_cleared(engine, obstacles, start);
}
