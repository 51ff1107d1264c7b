// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "health/leaving.h"

/* This covers a delayed acknowledgment. A rank whose communicator has failed waits no longer. */
#define SHORT_WAIT (100 * CC_MSEC)
/* A communicator's timeout is about late peers, and may be too short to resend a lost packet. */
#define LEAST_WAIT CC_SEC
/* A neighbour that never heard of the departure would take this host for lost. */
#define FAREWELL_WAIT (3 * CC_SEC)
/* A peer that has hung up has usually gone, and word of that comes within this time. */
#define DEPARTURE_WAIT (5 * CC_SEC)

/* An exit holds it throughout, so a thread that destroys a communicator meanwhile waits. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, cc_membership) members;

static void enter_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	LIST_INIT(&members);
}

static void __attribute__((constructor)) watch_forks(void)
{
	pthread_atfork(NULL, NULL, enter_child);
}

void cc_drain_at_exit(struct cc_membership *member)
{
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&members, member, live);
	pthread_mutex_unlock(&lock);
}

void cc_net_set_timeout(struct cc_net *net, int timeout_ms)
{
	if (net)
		WRITE_ONCE(cc_membership_of(net)->timeout_ms, timeout_ms);
}

static uint64_t read_failure(const struct cc_membership *member)
{
	return member->ops->read_failure(member->net.user.arg);
}

/* Returns what is left once no data has gone out for @patience, or nothing is left. */
static struct cc_backlog await_backlog(struct cc_membership *member, uint64_t patience)
{
	pthread_mutex_t *networks_lock = &member->net.network->lock;
	uint64_t progressed = 0;
	size_t least = SIZE_MAX;

	for (uint64_t nap = 50 * CC_USEC;; nap = min_size(2 * nap, 10 * CC_MSEC)) {
		uint64_t now = cc_run_time(), limit = read_failure(member) ? SHORT_WAIT : patience;
		struct cc_backlog backlog;

		pthread_mutex_lock(networks_lock);
		backlog = cc_net_measure_backlog(&member->net);
		member->control->patience = min_size(limit, FAREWELL_WAIT);
		/* It then tells of its departure itself, or its host refuses the connection. */
		if (backlog.cut_off >= 0)
			cc_neighbours_reach(&member->control->all,
					    member->net.peers[backlog.cut_off].context_rank);
		pthread_mutex_unlock(networks_lock);
		if (backlog.bytes < least) {
			least = backlog.bytes;
			progressed = now;
		}
		if (!backlog.bytes)
			limit = backlog.cut_off < 0 ? 0 : min_size(limit, DEPARTURE_WAIT);
		if (now - progressed >= limit)
			return backlog;
		cc_nap(nap);
	}
}

static uint64_t patience_for(int timeout_ms)
{
	return max_size(cc_deadline(0, timeout_ms), LEAST_WAIT);
}

/* A forked child has no thread, and may find the lock held. */
static bool is_own(const struct cc_net *net)
{
	return net && net->network->process == cc_process_token;
}

int cc_net_drain(struct cc_net *net, int timeout_ms)
{
	struct cc_membership *member;
	uint64_t earlier, failure;
	struct cc_backlog backlog;

	if (!is_own(net))
		return 0;
	member = cc_membership_of(net);
	/* This comes first, so a peer that waits for this rank in vain does not hold it up. */
	cc_membership_leave(member);
	earlier = read_failure(member);
	backlog = await_backlog(member, patience_for(timeout_ms));
	failure = read_failure(member);
	if (failure && !earlier && backlog.stranded)
		return member->ops->recall_failure(net->user.arg, failure);
	/* A receiver that lives hears of the failure, and takes nothing more. */
	if (failure || (!backlog.bytes && backlog.cut_off < 0))
		return 0;
	if (!backlog.bytes)
		return cc_error(-ECONNRESET,
				"the connection to rank %d broke, so what was sent to it may be lost; check the network",
				backlog.cut_off);
	return cc_error(-ETIMEDOUT,
			"rank %u did not take what was sent to it within %d ms (COLLCOMM_TIMEOUT_MS), so that may be lost",
			backlog.peer, timeout_ms);
}

void cc_net_detach(struct cc_net *net)
{
	struct cc_membership *member;

	if (!is_own(net))
		return;
	member = cc_membership_of(net);
	pthread_mutex_lock(&lock);
	LIST_REMOVE(member, live);
	pthread_mutex_unlock(&lock);
	cc_membership_leave(member);
	cc_membership_quit(member);
	free(member);
}

/* A signal handler may have called exit() while this very thread held the mutex. */
static bool lock_at_exit(pthread_mutex_t *mutex)
{
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec++;
	return !pthread_mutex_timedlock(mutex, &limit);
}

static bool are_usable_at_exit(void)
{
	struct cc_membership *member;

	LIST_FOREACH(member, &members, live) {
		if (!is_own(&member->net) || !lock_at_exit(&member->net.network->lock))
			return false;
		pthread_mutex_unlock(&member->net.network->lock);
	}
	return true;
}

static void drain_all(void)
{
	struct cc_membership *member;
	bool waits = false;

	for (member = LIST_FIRST(&members); member && !waits; member = LIST_NEXT(member, live))
		waits = await_backlog(member, SHORT_WAIT).bytes;
	/* A failure that a rank of this host has posted may be why the process exits. */
	LIST_FOREACH(member, &members, live)
		cc_net_tell(&member->net);
	/* All are told first, since a receiver may be waiting on another communicator. */
	LIST_FOREACH(member, &members, live) {
		pthread_mutex_lock(&member->net.network->lock);
		cc_control_say_goodbye(member->control);
		pthread_mutex_unlock(&member->net.network->lock);
		/* The ranks of this host would otherwise find out only at the very end. */
		if (waits)
			member->ops->mark_dead(member->net.user.arg);
	}
	LIST_FOREACH(member, &members, live)
		await_backlog(member, patience_for(READ_ONCE(member->timeout_ms)));
	LIST_FOREACH(member, &members, live)
		cc_control_await_farewell(member->control);
}

/* For a process that exits without destroy. It follows the caller's handlers and destructors. */
static void __attribute__((destructor(101))) drain_at_exit(void)
{
	if (!lock_at_exit(&lock))
		return;
	if (are_usable_at_exit())
		drain_all();
	pthread_mutex_unlock(&lock);
}
