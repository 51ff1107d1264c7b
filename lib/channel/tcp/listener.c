// SPDX-License-Identifier: MIT
/* Nobody waits for a visitor that is silent, and the oldest makes room for the newest. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "channel/status_page.h"
#include "channel/tcp/listener.h"

#define MAX_VISITORS 320
/* Of a process's last descriptors visitors get only a few, so that it can still dial. */
#define LAST_DESCRIPTORS 32
#define FEW_VISITORS 8
#define PATIENCE (10 * CC_SEC)
/* In one turn, so that a flood of connections leaves time for other work. */
#define MAX_ARRIVALS 64
#define REST (10 * CC_MSEC)
/* A port that is free on one address may be taken on another. */
#define MAX_PORTS_TRIED 64

void cc_listener_init(struct cc_listener *listener, const struct cc_identity *identity)
{
	*listener = (struct cc_listener){ .identity = identity };
	TAILQ_INIT(&listener->visitors);
}

static void close_sockets(struct cc_listener *listener)
{
	for (; listener->nsockets; listener->nsockets--)
		cc_fd_close(&listener->sockets[listener->nsockets - 1].socket);
	free(listener->sockets);
	listener->sockets = NULL;
}

static int open_sockets(struct cc_listener *listener, const struct in6_addr *addresses,
			unsigned int count, uint16_t *port)
{
	int err = 0;

	listener->sockets = calloc(count ?: 1, sizeof(*listener->sockets));
	if (!listener->sockets)
		return cc_error(-ENOMEM, "no memory for a connection");
	for (unsigned int i = 0; !err && i < (count ?: 1); i++) {
		err = cc_listen(&listener->sockets[i].socket, count ? &addresses[i] : NULL,
				count > 1 || !*port, port);
		listener->nsockets += !err;
	}
	if (err)
		close_sockets(listener);
	return err;
}

int cc_listener_open(struct cc_listener *listener, const struct in6_addr *addresses,
		     unsigned int count, uint16_t *port)
{
	uint16_t wanted = *port;
	int err = -EADDRINUSE;

	for (int i = 0; err == -EADDRINUSE && i < (wanted ? 1 : MAX_PORTS_TRIED); i++) {
		*port = wanted;
		err = open_sockets(listener, addresses, count, port);
	}
	return err;
}

void cc_listener_dismiss(struct cc_listener *listener, struct cc_visitor *visitor)
{
	TAILQ_REMOVE(&listener->visitors, visitor, link);
	listener->nvisitors--;
	cc_fd_close(&visitor->socket);
	free(visitor);
}

void cc_listener_close(struct cc_listener *listener)
{
	struct cc_visitor *visitor, *next;

	close_sockets(listener);
	for (visitor = TAILQ_FIRST(&listener->visitors); visitor; visitor = next) {
		next = TAILQ_NEXT(visitor, link);
		cc_listener_dismiss(listener, visitor);
	}
}

void cc_listener_watch(struct cc_listener *listener, struct cc_poller *poller)
{
	bool resting = listener->resting_until && cc_run_time() < listener->resting_until;
	struct cc_visitor *visitor;

	for (unsigned int i = 0; i < listener->nsockets; i++)
		listener->sockets[i].watch =
			cc_poller_add(poller, resting ? -1 : listener->sockets[i].socket.fd,
				      POLLIN);
	if (resting)
		cc_poller_wake_by(poller, listener->resting_until);
	TAILQ_FOREACH(visitor, &listener->visitors, link) {
		visitor->watch = cc_poller_add(poller, visitor->socket.fd, POLLIN);
		cc_poller_wake_by(poller, visitor->since + PATIENCE);
	}
}

static int welcome(struct cc_listener *listener, int socket, struct cc_visitor *visitor)
{
	const struct cc_identity *identity = listener->identity;
	struct cc_greeting *greeting = &visitor->greeting;
	int err = cc_accept(&visitor->socket, socket);
	size_t sent = 0;

	if (err)
		return err;
	*greeting = (struct cc_greeting){ .protocol = CC_PROTOCOL,
					  .rank = identity->rank,
					  .speaker = identity->speaker };
	memcpy(greeting->magic, CC_MAGIC, sizeof(greeting->magic));
	memcpy(greeting->tag, identity->tag, sizeof(greeting->tag));
	/* A new socket has room for it. */
	if (cc_random(greeting->nonce, sizeof(greeting->nonce)) ||
	    cc_write_more(visitor->socket.fd, greeting, sizeof(*greeting), &sent) != 1) {
		cc_fd_close(&visitor->socket);
		return -ECONNABORTED;
	}
	visitor->since = cc_run_time();
	TAILQ_INSERT_TAIL(&listener->visitors, visitor, link);
	listener->nvisitors++;
	return 0;
}

/* The kernel gives out the lowest number that is free. */
static bool is_among_last(int fd)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)fd + LAST_DESCRIPTORS >= limit.rlim_cur;
}

static void fit_room(struct cc_listener *listener, const struct cc_visitor *newest)
{
	if (listener->nvisitors == 1)
		listener->room = MAX_VISITORS;
	else if (listener->nvisitors > FEW_VISITORS && is_among_last(newest->socket.fd))
		listener->room = min_size(listener->room, listener->nvisitors - 1);
}

static int greet_at(struct cc_listener *listener, int socket)
{
	int err = 0;

	for (int i = 0; !err && i < MAX_ARRIVALS && listener->nvisitors <= listener->room; i++) {
		struct cc_visitor *visitor = calloc(1, sizeof(*visitor));

		err = visitor ? welcome(listener, socket, visitor) : -ENOMEM;
		if (err)
			free(visitor);
		else
			fit_room(listener, visitor);
	}
	if (err != -EMFILE && err != -ENFILE && err != -ENOMEM && err != -ENOBUFS)
		return 0;
	listener->resting_until = cc_run_time() + REST;
	/* accept() fails so even if nobody is there. */
	if (poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, 0) <= 0)
		return 0;
	if (listener->nvisitors) {
		/* Strays may hold all descriptors. Those that are ours answer within this rest. */
		for (struct cc_visitor *old = TAILQ_FIRST(&listener->visitors); old;
		     old = TAILQ_NEXT(old, link))
			old->since = min_size(old->since, listener->resting_until - PATIENCE);
		return 0;
	}
	errno = -err;
	return cc_system_error("accept another rank's connection");
}

int cc_listener_greet(struct cc_listener *listener, const struct cc_poller *poller)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < listener->nsockets; i++)
		if (cc_poller_ready(poller, listener->sockets[i].watch))
			err = greet_at(listener, listener->sockets[i].socket.fd);
	return err;
}

static void note_refusal(struct cc_listener *listener, const struct cc_visitor *visitor)
{
	struct sockaddr_storage peer = {};
	socklen_t length = sizeof(peer);
	struct in6_addr address = {};

	if (!getpeername(visitor->socket.fd, (struct sockaddr *)&peer, &length))
		cc_address_of(&address, (struct sockaddr *)&peer);
	listener->refused(listener, visitor->claim.rank, &address);
}

static bool is_proved(struct cc_listener *listener, const struct cc_visitor *visitor)
{
	struct cc_digest right;
	const struct cc_pledge refusal = {};
	size_t sent = 0;

	if (listener->before_proof && !listener->before_proof(listener, visitor))
		return false;
	right = cc_sign_pledge(listener->identity, &visitor->greeting, NULL, &visitor->claim);
	if (cc_digest_equal(&right, &visitor->claim.signature))
		return true;
	if (listener->refused)
		note_refusal(listener, visitor);
	cc_write_more(visitor->socket.fd, &refusal, sizeof(refusal), &sent);
	return false;
}

struct cc_visitor *cc_listener_next(struct cc_listener *listener, const struct cc_poller *poller)
{
	struct cc_visitor *visitor, *next;

	for (visitor = TAILQ_FIRST(&listener->visitors); visitor; visitor = next) {
		int status = 0;

		next = TAILQ_NEXT(visitor, link);
		if (cc_poller_ready(poller, visitor->watch))
			status = cc_read_more(visitor->socket.fd, &visitor->claim,
					      sizeof(visitor->claim), &visitor->got);
		if (status == 1 && is_proved(listener, visitor))
			return visitor;
		if (status || listener->nvisitors > listener->room ||
		    cc_run_time() - visitor->since >= PATIENCE)
			cc_listener_dismiss(listener, visitor);
	}
	return NULL;
}

void cc_listener_admit(struct cc_listener *listener, struct cc_visitor *visitor, const void *rider,
		       struct cc_fd *socket)
{
	struct cc_pledge answer = { listener->identity->rank, .role = visitor->claim.role };
	size_t sent = 0;

	if (rider)
		memcpy(answer.rider, rider, sizeof(answer.rider));
	answer.signature =
		cc_sign_pledge(listener->identity, &visitor->greeting, &visitor->claim, &answer);
	/* If this fails, so will the socket's next use. */
	cc_write_more(visitor->socket.fd, &answer, sizeof(answer), &sent);
	if (socket)
		cc_fd_move(socket, &visitor->socket);
	cc_listener_dismiss(listener, visitor);
}
