// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sched.h>

#include "comm/lending.h"
#include "comm/stall.h"
#include "comm/wait.h"

#define SPIN (20 * CC_USEC)
/* A wake through the progress thread costs two switches. */
#define AWAKE CC_MSEC
#define EXPLANATION_TIME (500 * CC_MSEC)

/* An obstacle that has cleared already. */
static int try_again(struct cc_obstacles *obstacles, unsigned int peer)
{
	static const uint32_t rung = 1;

	return cc_block_on(obstacles, &rung, 0, peer);
}

bool cc_stall(struct cc_comm *comm, struct cc_stall *stall, struct cc_obstacles *obstacles,
	      unsigned int peer)
{
	uint64_t now = cc_now();
	uint32_t stirs;

	stall->since = stall->since ?: now;
	if (comm->waiting.patience != CC_SLEEP && now - stall->since < AWAKE) {
		if (now - stall->since >= SPIN && cc_has_idle_hook(comm))
			cc_run_idle_hook(comm);
		if (comm->waiting.patience == CC_YIELD || now - stall->since >= SPIN)
			sched_yield();
		try_again(obstacles, peer);
		return false;
	}
	/* Before the next try. Pairs with the addition in cc_stir(). */
	stirs = smp_load_acquire(&comm->self->stirs);
	if (stall->armed && stirs == stall->stirs) {
		cc_block_on(obstacles, &comm->self->stirs, stirs, peer);
		return false;
	}
	stall->armed = true;
	stall->stirs = stirs;
	WRITE_ONCE(comm->self->wants_stirring, true);
	/* Orders that before the next try. Pairs with the barrier in cc_ring_move(). */
	smp_mb();
	try_again(obstacles, peer);
	return true;
}

int cc_await_explanation(struct cc_comm *comm, const struct cc_wire *wire,
			 struct cc_obstacles *obstacles)
{
	unsigned int me = comm->transport.rank;
	/* A failure that came before it has been heard before it. */
	bool gone = cc_net_has_gone(comm->transport.net, wire->peer);
	bool own_fault = cc_is_shortage(wire->error);
	int err = obstacles->diagnosis->check_across_hosts ?
			  obstacles->diagnosis->check_across_hosts(comm, false) :
			  cc_check_any_failure(comm);

	if (err || gone)
		return err;
	if (!own_fault && cc_run_time() - wire->error_time < EXPLANATION_TIME) {
		cc_nap(CC_MSEC);
		return try_again(obstacles, wire->peer);
	}
	cc_explain("rank %u has no connection to rank %u: %s", me, wire->peer,
		   wire->cause ?: "no memory");
	return cc_fail(comm, own_fault || wire->error == -EPROTO ? wire->error : -ECONNRESET);
}

int cc_stall_on_wire(struct cc_comm *comm, struct cc_stall *stall, struct cc_obstacles *obstacles,
		     struct cc_wire *wire, bool receives)
{
	if (cc_wire_error(wire))
		return cc_await_explanation(comm, wire, obstacles);
	if (cc_stall(comm, stall, obstacles, wire->peer))
		cc_wire_arm(comm->transport.net, wire, receives);
	return CC_BLOCKED;
}

int cc_find_wire(struct cc_comm *comm, unsigned int peer, enum cc_wire_kind kind,
		 struct cc_wire **wire)
{
	*wire = cc_net_wire(comm->transport.net, peer, kind);
	if (likely(*wire))
		return 0;
	return cc_negative(cc_fail_here(comm, cc_error(-ENOMEM, "no memory for a connection")));
}
