// SPDX-License-Identifier: MIT
/*
 * A send completes when the kernel has its data. That is lost if the close turns into a reset, or
 * if a container's network ends with its process. So a rank that leaves waits until its peers'
 * kernels have acknowledged everything. A queue pair needs none of this, since nothing that is sent
 * on one completes before the peer's card has it.
 */
#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "channel/tcp/net.h"

/* This covers a delayed acknowledgment. A rank whose communicator has failed waits no longer. */
#define SHORT_WAIT (100 * CC_MSEC)
/* A communicator's timeout is about late peers, and may be too short to resend a lost packet. */
#define LEAST_WAIT CC_SEC
/* A neighbour that never heard of the departure would take this host for lost. */
#define NEWS_WAIT (3 * CC_SEC)

/* What peers that can still take it have not acknowledged. */
struct backlog {
	size_t data;
	size_t news;
	unsigned int peer; /* one that lacks data */
	bool stranded; /* some data is for a host that is silent */
};

/* Those that have started, and not yet begun to leave. The process lock guards the list. */
static LIST_HEAD(, cc_net) live_nets;

static size_t count_unacknowledged(const struct cc_wire *wire)
{
	int bytes;

	if (wire->state != CC_OPEN || wire->pair || ioctl(wire->socket.fd, SIOCOUTQ, &bytes))
		return 0;
	return bytes;
}

/* The count of its bytes stays as it was when the peer closed or reset the connection. */
static bool has_taker(const struct cc_net *net, const struct cc_wire *wire)
{
	return !cc_net_has_gone(net, wire->peer) &&
	       poll(&(struct pollfd){ wire->socket.fd, POLLRDHUP, 0 }, 1, 0) <= 0;
}

static struct backlog measure_backlog(struct cc_net *net)
{
	struct backlog backlog = {};
	const struct cc_wire *wire;

	pthread_mutex_lock(&net->lock);
	LIST_FOREACH(wire, &net->wires, link) {
		size_t bytes = count_unacknowledged(wire);

		backlog.stranded |= bytes && wire->kind != CC_NEWS_WIRE && cc_wire_is_suspect(wire);
		if (!bytes || !has_taker(net, wire))
			continue;
		if (wire->kind == CC_NEWS_WIRE) {
			backlog.news += bytes;
		} else {
			backlog.data += bytes;
			backlog.peer = wire->peer;
		}
	}
	pthread_mutex_unlock(&net->lock);
	return backlog;
}

/* Returns what is left once no data has gone out for @patience, or nothing is left. */
static struct backlog await_backlog(struct cc_net *net, uint64_t patience, bool with_news)
{
	uint64_t progressed = 0;
	size_t least = SIZE_MAX;

	for (uint64_t nap = 50 * CC_USEC;; nap = min_size(2 * nap, 10 * CC_MSEC)) {
		struct backlog backlog = measure_backlog(net);
		uint64_t now = cc_run_time(), limit = patience;

		if (backlog.data < least) {
			least = backlog.data;
			progressed = now;
		}
		if (cc_read_failure(net->transport->board))
			limit = SHORT_WAIT;
		else if (!backlog.data)
			limit = min_size(limit, NEWS_WAIT);
		if (!(backlog.data || (with_news && backlog.news)) || now - progressed >= limit)
			return backlog;
		cc_nap(nap);
	}
}

static uint64_t patience_for(int timeout_ms)
{
	return max_size(cc_deadline(0, timeout_ms), LEAST_WAIT);
}

/*
 * This comes before the wait, so that a peer which waits for this rank in vain does not hold it up.
 * Sockets still give their readers all that was sent.
 */
static void announce_departure(struct cc_net *net, bool exits)
{
	const struct cc_wire *wire;

	pthread_mutex_lock(&net->lock);
	net->leaving = true;
	if (exits) {
		cc_gossip_mourn(net, net->identity.rank);
		cc_gossip_spread(net);
	} else {
		cc_gossip_leave(net);
	}
	/* Two ranks that leave may have no path for news, and must not wait for each other. */
	LIST_FOREACH(wire, &net->wires, link)
		if (wire->kind == CC_MESSAGES_IN && wire->state == CC_OPEN && !wire->pair)
			shutdown(wire->socket.fd, SHUT_WR);
	pthread_mutex_unlock(&net->lock);
}

void cc_net_drain_at_exit(struct cc_net *net)
{
	cc_process_lock();
	LIST_INSERT_HEAD(&live_nets, net, live);
	net->listed = true;
	cc_process_unlock();
}

bool cc_net_leave(struct cc_net *net)
{
	bool listed;

	/* A forked child has no thread, and may find the lock held. */
	if (!net || !net->running || net->process != cc_process_token)
		return false;
	cc_process_lock();
	while (net->held_by_exit) {
		cc_process_unlock();
		cc_nap(CC_MSEC);
		cc_process_lock();
	}
	listed = net->listed;
	if (listed)
		LIST_REMOVE(net, live);
	net->listed = false;
	cc_process_unlock();
	if (!net->leaving)
		announce_departure(net, false);
	return true;
}

int cc_net_drain(struct cc_net *net, int timeout_ms)
{
	uint64_t earlier, failure;
	struct backlog backlog;

	if (!cc_net_leave(net))
		return 0;
	earlier = cc_read_failure(net->transport->board);
	backlog = await_backlog(net, patience_for(timeout_ms), true);
	failure = cc_read_failure(net->transport->board);
	if (failure && !earlier && backlog.stranded)
		return cc_recall_failure(net->transport, failure);
	/* A receiver that lives hears of the failure, and takes nothing more. */
	if (failure || !backlog.data)
		return 0;
	return cc_error(-ETIMEDOUT,
			"rank %u did not take what was sent to it within %d ms (COLLCOMM_TIMEOUT_MS), so that may be lost",
			backlog.peer, timeout_ms);
}

/* A signal handler may have called exit() while this very thread held the lock. */
static bool is_usable_at_exit(struct cc_net *net)
{
	struct timespec limit;

	if (net->process != cc_process_token)
		return false;
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec++;
	if (pthread_mutex_timedlock(&net->lock, &limit))
		return false;
	pthread_mutex_unlock(&net->lock);
	return true;
}

/* Other threads may still be running. One that destroys a communicator waits for its release. */
static struct cc_net *hold_live_nets(void)
{
	struct cc_net *first, *net;

	cc_process_lock();
	first = LIST_FIRST(&live_nets);
	LIST_FOREACH(net, &live_nets, live) {
		net->listed = false;
		net->held_by_exit = true;
	}
	LIST_INIT(&live_nets);
	cc_process_unlock();
	return first;
}

/* The ranks of this host would otherwise find out only when the process has ended. */
static void mark_dead(struct cc_transport *transport)
{
	/* Pairs with the acquire in cc_presence(). */
	smp_store_release(&cc_member(transport, transport->rank)->presence, CC_DEAD);
	cc_wake_all(transport);
}

/* For a process that exits without destroy. It follows the caller's handlers and destructors. */
static void __attribute__((destructor(101))) drain_at_exit(void)
{
	struct cc_net *first = READ_ONCE(LIST_FIRST(&live_nets)) ? hold_live_nets() : NULL;
	struct cc_net *net, *next;
	bool waits = false;

	for (net = first; net && !waits; net = LIST_NEXT(net, live))
		waits = is_usable_at_exit(net) && await_backlog(net, SHORT_WAIT, false).data;
	/* All are told first, since a receiver may be waiting on another communicator. */
	for (net = first; net; net = LIST_NEXT(net, live)) {
		if (!is_usable_at_exit(net))
			continue;
		announce_departure(net, true);
		if (waits)
			mark_dead(net->transport);
	}
	for (net = first; net; net = next) {
		next = LIST_NEXT(net, live);
		if (net->leaving)
			await_backlog(net, patience_for(READ_ONCE(net->timeout_ms)), true);
		cc_process_lock();
		net->held_by_exit = false;
		cc_process_unlock();
	}
}
