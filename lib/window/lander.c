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
	struct cc_comm *comm;
	pthread_t thread;
	bool stopping;
	uint32_t taken[]; /* by peer */
};

static struct cc_pipe_end pipe_from(const struct cc_comm *comm, unsigned int peer)
{
	return cc_pipe_between(comm, CC_RELAYED_PUTS, peer, comm->transport.rank);
}

static bool has_parcel(const struct cc_lander *lander, unsigned int peer)
{
	uint32_t number = lander->taken[peer] + 1;

	return cc_rung(&cc_parcel(pipe_from(lander->comm, peer), number)->stamp) ==
	       lander->comm->origin + number;
}

static void land(struct cc_lander *lander, unsigned int peer)
{
	struct cc_comm *comm = lander->comm;
	struct cc_pipe_end end = pipe_from(comm, peer);
	uint32_t number = ++lander->taken[peer];
	struct cc_parcel parcel = *cc_parcel(end, number);
	const struct cc_window *window;
	bool lands;

	pthread_mutex_lock(&comm->landing);
	window = comm->windows.slots[parcel.detail % CC_MAX_WINDOWS];
	lands = window && window->id == parcel.window &&
		parcel.count <= comm->transport.parcel_bytes &&
		cc_fits(parcel.offset, parcel.count, window->own.size);
	if (lands)
		memcpy(window->own.address + parcel.offset,
		       cc_parcel_data(comm, end, number, parcel.count), parcel.count);
	pthread_mutex_unlock(&comm->landing);
	if (!lands)
		cc_fail_dropped_put(comm, peer, comm->transport.rank);
	cc_ring_peer(comm, peer, &end.pipe->taken, comm->origin + number);
}

static bool land_all(struct cc_lander *lander)
{
	bool any = false;

	for (unsigned int peer = 0; peer < lander->comm->transport.nranks; peer++) {
		if (has_parcel(lander, peer)) {
			land(lander, peer);
			any = true;
		}
	}
	return any;
}

static void doze(struct cc_lander *lander)
{
	uint32_t *sleeping = &lander->comm->self->lander_sleeping;
	bool idle = true;

	WRITE_ONCE(*sleeping, true);
	/* Orders the flag before the look. Pairs with the barrier before cc_lander_wake(). */
	smp_mb();
	for (unsigned int peer = 0; idle && peer < lander->comm->transport.nranks; peer++)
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
			awake_until = lander->comm->patience == CC_SLEEP ? 0 : cc_now() + LINGER;
		else if (cc_now() < awake_until)
			sched_yield();
		else
			doze(lander);
	}
	return NULL;
}

void cc_lander_wake(const struct cc_comm *comm, unsigned int peer)
{
	uint32_t *sleeping = &cc_member(&comm->transport, peer)->lander_sleeping;

	if (READ_ONCE(*sleeping) && xchg(sleeping, false))
		cc_futex_wake(sleeping);
}

int cc_lander_start(struct cc_comm *comm)
{
	struct cc_lander *lander;
	int err;

	if (comm->lander)
		return 0;
	lander = calloc(1, sizeof(*lander) + comm->transport.nranks * sizeof(lander->taken[0]));
	if (!lander)
		return cc_error(-ENOMEM, "no memory for a thread");
	lander->comm = comm;
	err = cc_thread_start(&lander->thread, &comm->thread_cpus, serve, lander);
	if (err)
		free(lander);
	else
		comm->lander = lander;
	return err;
}

/* A forked child has no such thread, and may find the lock held. */
static bool is_own(const struct cc_comm *comm)
{
	return comm->transport.process == cc_process_token;
}

void cc_lander_stop(struct cc_comm *comm)
{
	if (comm->lander && is_own(comm)) {
		WRITE_ONCE(comm->lander->stopping, true);
		/* Orders that before the flag. Pairs with the barrier in doze(). */
		smp_mb();
		cc_lander_wake(comm, comm->transport.rank);
		pthread_join(comm->lander->thread, NULL);
	}
	free(comm->lander);
	comm->lander = NULL;
}

void cc_lander_exclude(struct cc_comm *comm)
{
	if (is_own(comm))
		pthread_mutex_lock(&comm->landing);
}

void cc_lander_admit(struct cc_comm *comm)
{
	if (is_own(comm))
		pthread_mutex_unlock(&comm->landing);
}
