// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "channel/progress.h"
#include "channel/tcp/connection.h"

struct cc_connection *cc_connection_make(unsigned int peer, enum cc_connection_role role,
					 uint64_t owner)
{
	struct cc_connection *connection = malloc(sizeof(*connection) + CC_READ_AHEAD);

	if (!connection)
		return NULL;
	*connection = (struct cc_connection){ peer, role, owner, .socket.fd = -1, .event_fd = -1 };
	pthread_mutex_init(&connection->lock, NULL);
	return connection;
}

void cc_connection_free(struct cc_connection *connection)
{
	for (struct cc_wire *wire = LIST_FIRST(&connection->wires), *next; wire; wire = next) {
		next = LIST_NEXT(wire, link);
		cc_wire_free(wire);
	}
	cc_fd_close(&connection->socket);
	if (connection->pair)
		cc_verbs_disconnect(connection->pair, false);
	cc_fifo_free(&connection->backlog);
	pthread_mutex_destroy(&connection->lock);
	free(connection->cause);
	free(connection);
}

void cc_connection_settle(struct cc_connection *connection, int err)
{
	if (err || connection->pair)
		cc_fd_close(&connection->socket);
	cc_connection_lock(connection);
	for (int receives = 0; err && receives < 2; receives++)
		cc_connection_end(connection, receives, err);
	/* Hands it to its users. Pairs with the acquire in cc_connection_state(). */
	smp_store_release(&connection->state, err ? CC_CLOSED : CC_OPEN);
	cc_connection_stir(connection, POLLIN | POLLOUT);
	cc_connection_unlock(connection);
}

void cc_connection_lock(struct cc_connection *connection)
{
	pthread_mutex_lock(&connection->lock);
}

/* Any completion may be what a sender waits for, and it is gone once some thread has taken it. */
static void pass_on_completions(struct cc_connection *connection)
{
	uint64_t events = cc_verbs_look(connection->pair).events;

	if (events != connection->pair_events)
		cc_connection_stir(connection, POLLOUT);
	connection->pair_events = events;
}

static short find_needed_events(struct cc_connection *connection)
{
	short events = connection->role == CC_PUTS_ACCEPTED ? POLLIN : 0;
	const struct cc_wire *wire;

	/* Otherwise its opening or closing will stir. */
	if (cc_connection_state(connection) != CC_OPEN)
		return 0;
	if (connection->pair && !LIST_EMPTY(&connection->armed))
		pass_on_completions(connection);
	if (connection->is_urgent && connection->backlog.bytes)
		events |= POLLOUT;
	LIST_FOREACH(wire, &connection->armed, armed_link) {
		events |= POLLIN;
		if (wire->armed & POLLOUT && (cc_wire_credit(wire) || wire->out.ahead))
			events |= POLLOUT;
	}
	return events;
}

void cc_connection_unlock(struct cc_connection *connection)
{
	short needed = find_needed_events(connection);
	short fresh = connection->is_newly_armed ? needed : needed & ~connection->needed;

	WRITE_ONCE(connection->needed, needed);
	connection->is_newly_armed = false;
	pthread_mutex_unlock(&connection->lock);
	/* Pairs with the barriers in cc_standby_lock() and cc_standby_watch(). */
	smp_mb();
	if ((unlikely(READ_ONCE(connection->missed)) && xchg(&connection->missed, false)) ||
	    unlikely(fresh & ~READ_ONCE(connection->events)))
		cc_progress_kick();
}

struct cc_wire *cc_connection_wire(struct cc_connection *connection, uint64_t id,
				   enum cc_wire_kind kind)
{
	struct cc_wire *wire;

	LIST_FOREACH(wire, &connection->wires, link)
		if (wire->id == id && wire->kind == kind)
			break;
	if (wire) {
		LIST_REMOVE(wire, link);
	} else {
		wire = malloc(sizeof(*wire));
		if (!wire)
			return NULL;
		*wire = (struct cc_wire){ connection, id, kind, .out.limit = CC_FIRST_CREDIT,
					  .in = { .granted = CC_FIRST_CREDIT,
						  .credit = CC_FIRST_CREDIT } };
	}
	LIST_INSERT_HEAD(&connection->wires, wire, link);
	return wire;
}

void cc_wire_break(struct cc_wire *wire, int err)
{
	wire->broken = wire->broken ?: err;
	cc_fifo_free(&wire->in.parked);
	if (wire->connection->current == wire)
		wire->connection->current = NULL;
}

void cc_wire_free(struct cc_wire *wire)
{
	cc_wire_break(wire, -ECONNRESET);
	cc_wire_set_armed(wire, 0);
	LIST_REMOVE(wire, link);
	free(wire->cause);
	free(wire);
}

void cc_wire_set_armed(struct cc_wire *wire, short events)
{
	if (events && !wire->armed)
		LIST_INSERT_HEAD(&wire->connection->armed, wire, armed_link);
	if (!events && wire->armed)
		LIST_REMOVE(wire, armed_link);
	wire->armed = events;
}

void cc_wire_stir(struct cc_wire *wire, short events)
{
	if (likely(!(wire->armed & events)))
		return;
	cc_wire_set_armed(wire, 0);
	/* The progress thread leaves the reading to the one that it wakes. */
	cc_tally(wire->connection->reads, 1);
	wire->user->stir(wire->user->arg);
}

void cc_connection_stir(struct cc_connection *connection, short events)
{
	for (struct cc_wire *wire = LIST_FIRST(&connection->armed), *next; wire; wire = next) {
		next = LIST_NEXT(wire, armed_link);
		cc_wire_stir(wire, events);
	}
}

void cc_connection_end(struct cc_connection *connection, bool receives, int err)
{
	if (connection->ended[receives])
		return;
	WRITE_ONCE(connection->ended[receives], err);
	connection->cause = connection->cause ?: strdup(cc_error_text());
	if (!receives)
		cc_fifo_free(&connection->backlog);
	cc_connection_stir(connection, POLLIN | POLLOUT);
}

static ssize_t count_carried(struct cc_connection *connection, ssize_t result, bool receives)
{
	if (unlikely(result < 0)) {
		cc_connection_end(connection, receives, result);
		return 0;
	}
	if (receives)
		connection->received += result;
	else
		cc_tally(connection->sent, result);
	return result;
}

ssize_t cc_connection_carried(struct cc_connection *connection, ssize_t result, bool receives)
{
	if (result == -EAGAIN || result == -EINTR)
		return 0;
	if (unlikely(result == -EFAULT))
		return result;
	if (unlikely(result <= 0)) {
		/* The call that has found this may be on another stream, and succeed. */
		struct cc_saved_error earlier = cc_save_error();

		errno = result ? -result : ECONNRESET;
		count_carried(connection, cc_system_error("%s", receives ? "receive" : "send"),
			      receives);
		cc_restore_error(&earlier);
		return 0;
	}
	return count_carried(connection, result, receives);
}

ssize_t cc_connection_carry(struct cc_connection *connection, struct msghdr *message, bool receives)
{
	int fd = connection->socket.fd;
	ssize_t result;

	if (connection->pair) {
		result = (receives ? cc_verbs_receive : cc_verbs_send)(connection->pair,
								       message->msg_iov,
								       message->msg_iovlen);
		return count_carried(connection, result, receives);
	}
	result = receives ? recvmsg(fd, message, 0) :
			    sendmsg(fd, message, message->msg_flags | MSG_NOSIGNAL);
	return cc_connection_carried(connection, result < 0 ? -errno : result, receives);
}
