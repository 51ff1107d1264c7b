// SPDX-License-Identifier: MIT
/* Moving bytes over wires: sockets, through io_uring where there are several, or queue pairs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "channel/tcp/net.h"
#include "channel/uring.h"

struct cc_wire *cc_wire_make(struct cc_net *net, unsigned int peer, enum cc_wire_kind kind,
			     bool dials)
{
	struct cc_wire *wire = calloc(1, sizeof(*wire));

	if (!wire)
		return NULL;
	wire->state = dials ? CC_DIALED : CC_AWAITED;
	wire->peer = peer;
	wire->kind = kind;
	wire->socket.fd = -1;
	LIST_INSERT_HEAD(&net->wires, wire, link);
	cc_tally(net->nwires, 1);
	if (kind != CC_NEWS_WIRE)
		/* Pairs with the acquires in cc_net_wire() and cc_net_presence(). */
		smp_store_release(&net->peers[peer].wires[kind], wire);
	return wire;
}

struct cc_wire *cc_net_wire(struct cc_net *net, unsigned int peer, enum cc_wire_kind kind)
{
	/* Pairs with the release in cc_wire_make(). */
	struct cc_wire *wire = smp_load_acquire(&net->peers[peer].wires[kind]);
	/* Both ends of a plane's wire need it in the same call. */
	bool dials = kind < CC_MESSAGES_OUT ? net->identity.rank < peer : kind != CC_MESSAGES_IN;

	if (likely(wire))
		return wire;
	pthread_mutex_lock(&net->lock);
	wire = net->peers[peer].wires[kind] ?: cc_wire_make(net, peer, kind, dials);
	pthread_mutex_unlock(&net->lock);
	if (dials)
		cc_net_kick(net);
	return wire;
}

void cc_wire_fail(struct cc_wire *wire, int err)
{
	if (wire->error)
		return;
	wire->error = err;
	wire->error_time = cc_run_time();
	wire->cause = strdup(cc_error_text());
}

/* The caller's own last error stays, since a broken wire need not fail its call. */
static size_t count_moved(struct cc_wire *wire, ssize_t result)
{
	if (likely(result >= 0))
		return result;
	cc_wire_fail(wire, result);
	return 0;
}

static void end_socket_transfer(struct cc_net *net, struct cc_transfer *transfer, ssize_t result)
{
	if (result == -EAGAIN || result == -EINTR)
		return;
	if (unlikely(result <= 0)) {
		errno = result ? -result : ECONNRESET;
		result = cc_system_error("%s", transfer->receives ? "receive" : "send");
	}
	transfer->moved = count_moved(transfer->wire, result);
	if (!transfer->receives && transfer->moved) {
		cc_tally(net->requests, 1);
		cc_tally(net->bytes, transfer->moved);
	}
}

static struct msghdr message_of(struct cc_transfer *transfer)
{
	return (struct msghdr){ .msg_iov = transfer->pieces, .msg_iovlen = transfer->npieces };
}

static void move_plainly(struct cc_net *net, struct cc_transfer *transfer)
{
	struct msghdr message = message_of(transfer);
	int fd = transfer->wire->socket.fd;
	ssize_t result = transfer->receives ? recvmsg(fd, &message, 0) :
					      sendmsg(fd, &message, MSG_NOSIGNAL);

	end_socket_transfer(net, transfer, result < 0 ? -errno : result);
}

/* None of the requests waits, so the kernel holds none of the caller's memory afterwards. */
static void move_together(struct cc_net *net, struct cc_transfer **transfers, unsigned int count)
{
	struct msghdr messages[CC_MAX_TRANSFERS];
	int results[CC_MAX_TRANSFERS];

	for (unsigned int i = 0; i < count; i++) {
		messages[i] = message_of(transfers[i]);
		results[i] = -EAGAIN;
		cc_uring_add_transfer(net->uring, transfers[i]->wire->socket.fd, &messages[i],
				      transfers[i]->receives, &results[i]);
	}
	if (!cc_uring_run(net->uring, count)) {
		cc_uring_close(net->uring, false);
		net->uring = NULL;
	}
	cc_tally(net->transport->submissions, 1);
	for (unsigned int i = 0; i < count; i++)
		end_socket_transfer(net, transfers[i], results[i]);
}

/* A socket says itself when its peer has gone, and only after the last byte. */
static void notice_departure(struct cc_wire *wire)
{
	cc_wire_fail(wire, cc_error(-ECONNRESET, "the peer has gone"));
}

static void close_if_awaited(struct cc_net *net, struct cc_wire *wire)
{
	pthread_mutex_lock(&net->lock);
	if (wire->state == CC_AWAITED) {
		notice_departure(wire);
		cc_wire_set_state(wire, CC_CLOSED);
	}
	pthread_mutex_unlock(&net->lock);
}

void cc_net_move(struct cc_net *net, struct cc_transfer *transfers, unsigned int count)
{
	struct cc_transfer *on_sockets[CC_MAX_TRANSFERS];
	unsigned int nsockets = 0;

	for (struct cc_transfer *transfer = transfers; transfer < transfers + count; transfer++) {
		struct cc_wire *wire = transfer->wire;
		/* What it sent is looked for after its departure, which would follow that. */
		bool gone = cc_net_has_gone(net, wire->peer);

		transfer->moved = 0;
		if (unlikely(cc_wire_state(wire) != CC_OPEN || wire->error)) {
			if (gone)
				close_if_awaited(net, wire);
		} else if (wire->pair) {
			transfer->moved =
				count_moved(wire,
					    (transfer->receives ?
						     cc_verbs_receive :
						     cc_verbs_send)(wire->pair, transfer->pieces,
								    transfer->npieces));
			if (gone && !transfer->moved)
				notice_departure(wire);
		} else {
			on_sockets[nsockets++] = transfer;
		}
	}
	if (nsockets > 1 && net->uring) {
		move_together(net, on_sockets, nsockets);
		return;
	}
	for (unsigned int i = 0; i < nsockets; i++)
		move_plainly(net, on_sockets[i]);
}

size_t cc_wire_write(struct cc_wire *wire, const void *from, size_t bytes,
		     const struct cc_verbs_region *own, uint64_t to, uint32_t key)
{
	if (cc_wire_state(wire) != CC_OPEN || wire->error)
		return 0;
	return count_moved(wire, cc_verbs_write(wire->pair, from, bytes, own, to, key));
}

bool cc_wire_flush(struct cc_net *net, struct cc_wire *wire)
{
	bool gone = cc_net_has_gone(net, wire->peer);

	if (cc_wire_state(wire) != CC_OPEN)
		return gone;
	if (!wire->pair || (!wire->error && count_moved(wire, cc_verbs_flush(wire->pair))))
		return true;
	/* It may have had all that it needed, and left before its card acknowledged that. */
	return gone;
}

void cc_wire_arm(struct cc_net *net, struct cc_wire *wire, bool receives)
{
	short events = receives ? POLLIN : POLLOUT;
	bool fresh;
	int fd;

	/* Its opening or closing will stir. */
	if (cc_wire_state(wire) != CC_OPEN || wire->error)
		return;
	fd = wire->socket.fd;
	if (wire->pair) {
		fd = count_moved(wire, cc_verbs_arm(wire->pair));
		events = POLLIN;
	}
	if (wire->error)
		return;
	pthread_mutex_lock(&net->lock);
	fresh = events & ~wire->armed;
	wire->armed_fd = fd;
	wire->armed |= events;
	pthread_mutex_unlock(&net->lock);
	if (fresh)
		cc_net_kick(net);
}
