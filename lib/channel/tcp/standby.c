// SPDX-License-Identifier: MIT
#include "channel/tcp/standby.h"

/* A connection is left to its callers for as long as one of them reads it this often. */
#define REST (10 * CC_MSEC)
/* In one turn, so that a long transfer holds up nothing else. */
#define MAX_READS 8

bool cc_standby_lock(struct cc_connection *connection)
{
	if (!pthread_mutex_trylock(&connection->lock))
		return true;
	WRITE_ONCE(connection->missed, true);
	/* Orders the flag before the second try. Pairs with that in cc_connection_unlock(). */
	smp_mb();
	return !pthread_mutex_trylock(&connection->lock);
}

static bool needs_only_room(const struct cc_wire *wire)
{
	return wire->armed & POLLOUT && (cc_wire_credit(wire) || wire->out.ahead);
}

static short find_needed_events(const struct cc_connection *connection)
{
	short events = connection->is_urgent ? POLLOUT : 0;
	const struct cc_wire *wire;

	if (connection->role == CC_PUTS_ACCEPTED)
		events |= POLLIN;
	LIST_FOREACH(wire, &connection->armed, armed_link)
		events |= needs_only_room(wire) ? POLLIN | POLLOUT : POLLIN;
	return events;
}

static short find_possible_events(const struct cc_connection *connection)
{
	return (connection->ended[true] ? 0 : POLLIN) | (connection->ended[false] ? 0 : POLLOUT);
}

bool cc_standby_is_behind(const struct cc_connection *connection)
{
	return find_needed_events(connection) & find_possible_events(connection) &
	       ~connection->events;
}

/* All rests end on one grid, so that the thread wakes once for all connections. */
static bool rests(struct cc_connection *connection, struct cc_poller *poller)
{
	uint64_t now;

	if (!connection->resting_until && connection->reads == connection->reads_seen)
		return false;
	now = cc_run_time();
	if (now >= connection->resting_until) {
		connection->resting_until =
			connection->reads == connection->reads_seen ? 0 : now - now % REST + REST;
		connection->reads_seen = connection->reads;
	}
	if (connection->resting_until)
		cc_poller_wake_by(poller, connection->resting_until);
	return connection->resting_until;
}

void cc_standby_watch(struct cc_connection *connection, struct cc_poller *poller)
{
	short events;

	connection->watched = false;
	if (READ_ONCE(connection->has_work))
		cc_poller_wake_by(poller, 0);
	if (!cc_standby_lock(connection))
		return;
	events = find_needed_events(connection);
	/* A queue pair has one event for both directions. */
	if (events && connection->pair)
		events |= POLLIN;
	if (!(events & POLLIN) && !rests(connection, poller))
		events |= POLLIN;
	events &= find_possible_events(connection);
	connection->events = events;
	connection->watched = events;
	connection->is_dry &= !!events;
	if (events && connection->pair)
		connection->watch = cc_poller_add(poller, connection->event_fd, POLLIN);
	else if (events)
		connection->watch = cc_poller_add(poller, connection->socket.fd, events);
	if (events & POLLIN && connection->pair && !connection->is_dry)
		cc_poller_wake_by(poller, 0);
	cc_connection_unlock(connection);
}

bool cc_standby_is_due(const struct cc_connection *connection, const struct cc_poller *poller)
{
	if (READ_ONCE(connection->has_work))
		return true;
	return connection->watched && (cc_poller_ready(poller, connection->watch) ||
				       (connection->pair && !connection->is_dry));
}

static bool has_room(const struct cc_connection *connection)
{
	return connection->events & POLLOUT && !connection->backlog.bytes &&
	       poll(&(struct pollfd){ connection->socket.fd, POLLOUT, 0 }, 1, 0) > 0;
}

void cc_standby_begin(struct cc_connection *connection)
{
	if (connection->pair) {
		connection->event_fd = cc_verbs_arm(connection->pair);
		for (int receives = 0; connection->event_fd < 0 && receives < 2; receives++)
			cc_connection_end(connection, receives, connection->event_fd);
	}
	cc_connection_flush(connection);
	if (!connection->pair && has_room(connection))
		cc_connection_stir(connection, POLLOUT);
}

static bool should_read(const struct cc_connection *connection)
{
	return !LIST_EMPTY(&connection->armed) || connection->is_urgent ||
	       (!connection->resting_until && connection->reads == connection->reads_seen);
}

void cc_standby_read(struct cc_connection *connection)
{
	bool dry = false;

	for (int i = 0; !dry && i < MAX_READS && should_read(connection); i++)
		dry = cc_connection_read(connection, NULL, false) != CC_READ_SOME;
	connection->is_dry = dry;
}
