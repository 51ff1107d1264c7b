// SPDX-License-Identifier: MIT
/* It is apart from the proxy so that a put lands whatever that is busy with. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/thread.h"
#include "window/lander.h"
#include "window/pipe.h"
#include "window/windows.h"

/* It shares its CPUs with a rank that may be computing, so it stays awake only between parcels. */
#define LINGER (50 * CC_USEC)

struct cc_lander {
	struct cc_engine *engine;
	pthread_t thread;
	bool stopping;
	uint32_t taken[]; /* by peer */
};

static struct cc_pipe_end pipe_from(const struct cc_engine *engine, unsigned int peer)
{
	return cc_pipe_between(engine, CC_RELAYED_PUTS, peer, engine->transport.rank);
}

static bool has_parcel(const struct cc_lander *lander, unsigned int peer)
{
	uint32_t number = lander->taken[peer] + 1;

	return cc_rung(&cc_parcel(pipe_from(lander->engine, peer), number)->stamp) ==
	       lander->engine->origin + number;
}

static void land(struct cc_lander *lander, unsigned int peer)
{
	struct cc_engine *engine = lander->engine;
	struct cc_pipe_end end = pipe_from(engine, peer);
	uint32_t number = ++lander->taken[peer];
	struct cc_parcel parcel = *cc_parcel(end, number);
	const struct cc_window *window;
	bool lands;

	pthread_mutex_lock(&engine->landing);
	window = engine->windows.slots[parcel.detail % CC_MAX_WINDOWS];
	lands = window && window->id == parcel.window &&
		parcel.count <= engine->transport.parcel_bytes &&
		cc_fits(parcel.offset, parcel.count, window->own.size);
	if (lands)
		memcpy(window->own.address + parcel.offset,
		       cc_parcel_data(engine, end, number, parcel.count), parcel.count);
	pthread_mutex_unlock(&engine->landing);
	if (!lands)
		cc_fail_dropped_put(engine, peer, engine->transport.rank);
	cc_ring_peer(engine, peer, &end.pipe->taken, engine->origin + number);
}

static bool land_all(struct cc_lander *lander)
{
	bool any = false;

	for (unsigned int peer = 0; peer < lander->engine->transport.nranks; peer++) {
		if (has_parcel(lander, peer)) {
			land(lander, peer);
			any = true;
		}
	}
	return any;
}

static void doze(struct cc_lander *lander)
{
	uint32_t *sleeping = &lander->engine->self->lander_sleeping;
	bool idle = true;

	WRITE_ONCE(*sleeping, true);
	/* Orders the flag before the look. Pairs with the barrier before cc_lander_wake(). */
	smp_mb();
	for (unsigned int peer = 0; idle && peer < lander->engine->transport.nranks; peer++)
		idle = !has_parcel(lander, peer);
	if (idle && !READ_ONCE(lander->stopping))
		cc_futex_wait(sleeping, true, CC_NEVER);
	WRITE_ONCE(*sleeping, false);
}

static void *serve(void *arg)
{
	struct cc_lander *lander = arg;
	uint64_t awake_until = 0;

	pthread_setname_np(pthread_self(), "collcomm-lander");
	while (!READ_ONCE(lander->stopping)) {
		if (land_all(lander))
			awake_until = lander->engine->patience == CC_SLEEP ? 0 : cc_now() + LINGER;
		else if (cc_now() < awake_until)
			sched_yield();
		else
			doze(lander);
	}
	return NULL;
}

void cc_lander_wake(const struct cc_engine *engine, unsigned int peer)
{
	uint32_t *sleeping = &cc_member(&engine->transport, peer)->lander_sleeping;

	if (READ_ONCE(*sleeping) && xchg(sleeping, false))
		cc_futex_wake(sleeping);
}

int cc_lander_start(struct cc_engine *engine)
{
	struct cc_lander *lander;
	int err;

	if (engine->lander)
		return 0;
	lander = calloc(1, sizeof(*lander) + engine->transport.nranks * sizeof(lander->taken[0]));
	if (!lander)
		return cc_error(-ENOMEM, "no memory for a thread");
	lander->engine = engine;
	err = cc_thread_start(&lander->thread, &engine->thread_cpus, serve, lander);
	if (err)
		free(lander);
	else
		engine->lander = lander;
	return err;
}

/* A forked child has no such thread, and may find the lock held. */
static bool is_own(const struct cc_engine *engine)
{
	return engine->transport.process == cc_process_token;
}

void cc_lander_stop(struct cc_engine *engine)
{
	if (engine->lander && is_own(engine)) {
		WRITE_ONCE(engine->lander->stopping, true);
		/* Orders that before the flag. Pairs with the barrier in doze(). */
		smp_mb();
		cc_lander_wake(engine, engine->transport.rank);
		pthread_join(engine->lander->thread, NULL);
	}
	free(engine->lander);
	engine->lander = NULL;
}

void cc_lander_exclude(struct cc_engine *engine)
{
	if (is_own(engine))
		pthread_mutex_lock(&engine->landing);
}

void cc_lander_admit(struct cc_engine *engine)
{
	if (is_own(engine))
		pthread_mutex_unlock(&engine->landing);
}
