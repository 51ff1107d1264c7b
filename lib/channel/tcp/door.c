// SPDX-License-Identifier: MIT
/* Nobody waits for a visitor that is silent, and the oldest makes room for the newest. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "channel/board.h"
#include "channel/tcp/handshake.h"

#define MAX_VISITORS (CC_MAX_RANKS + 64)
/* Of a process's last descriptors visitors get only a few, so that it can still dial. */
#define LAST_DESCRIPTORS 32
#define FEW_VISITORS 8
#define PATIENCE (10 * CC_SEC)
/* In one turn, so that a flood of connections leaves time for other work. */
#define MAX_ARRIVALS 64
#define REST (10 * CC_MSEC)
/* A port that is free on one address may be taken on another. */
#define MAX_PORTS_TRIED 64

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire is little-endian");

struct cc_digest cc_sign_pledge(const struct cc_identity *identity,
				const struct cc_greeting *greeting, const struct cc_pledge *claim,
				const struct cc_pledge *pledge)
{
	struct {
		struct cc_greeting greeting;
		struct cc_pledge pledges[2];
	} said = { *greeting, { *pledge } };
	uint32_t dialer = (claim ?: pledge)->rank;
	uint32_t peer = greeting->rank == identity->rank ? dialer : greeting->rank;
	const struct cc_digest *key = &identity->keys[peer < identity->nkeys ? peer : 0];

	said.pledges[0].signature = (struct cc_digest){};
	if (claim)
		said.pledges[1] = *claim;
	return cc_digest_sign(key, &said, sizeof(said) - (claim ? 0 : sizeof(*claim)));
}

void cc_door_init(struct cc_door *door, const struct cc_identity *identity)
{
	*door = (struct cc_door){ .identity = identity };
	TAILQ_INIT(&door->visitors);
}

static void close_listeners(struct cc_door *door)
{
	for (; door->nlisteners; door->nlisteners--)
		cc_fd_close(&door->listeners[door->nlisteners - 1].socket);
	free(door->listeners);
	door->listeners = NULL;
}

static int open_listeners(struct cc_door *door, const struct in6_addr *addresses,
			  unsigned int count, uint16_t *port)
{
	int err = 0;

	door->listeners = calloc(count ?: 1, sizeof(*door->listeners));
	if (!door->listeners)
		return cc_error(-ENOMEM, "no memory for a connection");
	for (unsigned int i = 0; !err && i < (count ?: 1); i++) {
		err = cc_listen(&door->listeners[i].socket, count ? &addresses[i] : NULL,
				count > 1 || !*port, port);
		door->nlisteners += !err;
	}
	if (err)
		close_listeners(door);
	return err;
}

int cc_door_open(struct cc_door *door, const struct in6_addr *addresses, unsigned int count,
		 uint16_t *port)
{
	uint16_t wanted = *port;
	int err = -EADDRINUSE;

	for (int i = 0; err == -EADDRINUSE && i < (wanted ? 1 : MAX_PORTS_TRIED); i++) {
		*port = wanted;
		err = open_listeners(door, addresses, count, port);
	}
	return err;
}

void cc_door_dismiss(struct cc_door *door, struct cc_visitor *visitor)
{
	TAILQ_REMOVE(&door->visitors, visitor, link);
	door->nvisitors--;
	cc_fd_close(&visitor->socket);
	free(visitor);
}

void cc_door_close(struct cc_door *door)
{
	struct cc_visitor *visitor, *next;

	close_listeners(door);
	for (visitor = TAILQ_FIRST(&door->visitors); visitor; visitor = next) {
		next = TAILQ_NEXT(visitor, link);
		cc_door_dismiss(door, visitor);
	}
}

void cc_door_watch(struct cc_door *door, struct cc_poller *poller)
{
	bool resting = door->resting_until && cc_run_time() < door->resting_until;
	struct cc_visitor *visitor;

	for (unsigned int i = 0; i < door->nlisteners; i++)
		door->listeners[i].watch =
			cc_poller_add(poller, resting ? -1 : door->listeners[i].socket.fd, POLLIN);
	if (resting)
		cc_poller_wake_by(poller, door->resting_until);
	TAILQ_FOREACH(visitor, &door->visitors, link) {
		visitor->watch = cc_poller_add(poller, visitor->socket.fd, POLLIN);
		cc_poller_wake_by(poller, visitor->since + PATIENCE);
	}
}

static int welcome(struct cc_door *door, int listener, struct cc_visitor *visitor)
{
	const struct cc_identity *identity = door->identity;
	struct cc_greeting *greeting = &visitor->greeting;
	int err = cc_accept(&visitor->socket, listener);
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
	TAILQ_INSERT_TAIL(&door->visitors, visitor, link);
	door->nvisitors++;
	return 0;
}

/* The kernel gives out the lowest number that is free. */
static bool is_among_last(int fd)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)fd + LAST_DESCRIPTORS >= limit.rlim_cur;
}

static void fit_room(struct cc_door *door, const struct cc_visitor *newest)
{
	if (door->nvisitors == 1)
		door->room = MAX_VISITORS;
	else if (door->nvisitors > FEW_VISITORS && is_among_last(newest->socket.fd))
		door->room = min_size(door->room, door->nvisitors - 1);
}

static int greet_at(struct cc_door *door, int listener)
{
	int err = 0;

	for (int i = 0; !err && i < MAX_ARRIVALS && door->nvisitors <= door->room; i++) {
		struct cc_visitor *visitor = calloc(1, sizeof(*visitor));

		err = visitor ? welcome(door, listener, visitor) : -ENOMEM;
		if (err)
			free(visitor);
		else
			fit_room(door, visitor);
	}
	if (err != -EMFILE && err != -ENFILE && err != -ENOMEM && err != -ENOBUFS)
		return 0;
	door->resting_until = cc_run_time() + REST;
	/* accept() fails so even if nobody is there. */
	if (poll(&(struct pollfd){ listener, POLLIN, 0 }, 1, 0) <= 0)
		return 0;
	if (door->nvisitors) {
		/* Strays may hold all descriptors. Those that are ours answer within this rest. */
		for (struct cc_visitor *old = TAILQ_FIRST(&door->visitors); old;
		     old = TAILQ_NEXT(old, link))
			old->since = min_size(old->since, door->resting_until - PATIENCE);
		return 0;
	}
	errno = -err;
	return cc_system_error("accept another rank's connection");
}

int cc_door_greet(struct cc_door *door, const struct cc_poller *poller)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < door->nlisteners; i++)
		if (cc_poller_ready(poller, door->listeners[i].watch))
			err = greet_at(door, door->listeners[i].socket.fd);
	return err;
}

static void note_refusal(struct cc_door *door, const struct cc_visitor *visitor)
{
	struct sockaddr_storage peer = {};
	socklen_t length = sizeof(peer);

	if (visitor->claim.rank >= CC_MAX_RANKS)
		return;
	cc_set_add(&door->refused, visitor->claim.rank);
	if (!getpeername(visitor->socket.fd, (struct sockaddr *)&peer, &length))
		cc_address_of(&door->last_refused, (struct sockaddr *)&peer);
}

static bool is_proved(struct cc_door *door, const struct cc_visitor *visitor)
{
	struct cc_digest right;
	const struct cc_pledge refusal = {};
	size_t sent = 0;

	if (door->before_proof && !door->before_proof(door, visitor))
		return false;
	right = cc_sign_pledge(door->identity, &visitor->greeting, NULL, &visitor->claim);
	if (cc_digest_equal(&right, &visitor->claim.signature))
		return true;
	note_refusal(door, visitor);
	cc_write_more(visitor->socket.fd, &refusal, sizeof(refusal), &sent);
	return false;
}

struct cc_visitor *cc_door_next(struct cc_door *door, const struct cc_poller *poller)
{
	struct cc_visitor *visitor, *next;

	for (visitor = TAILQ_FIRST(&door->visitors); visitor; visitor = next) {
		int status = 0;

		next = TAILQ_NEXT(visitor, link);
		if (cc_poller_ready(poller, visitor->watch))
			status = cc_read_more(visitor->socket.fd, &visitor->claim,
					      sizeof(visitor->claim), &visitor->got);
		if (status == 1 && is_proved(door, visitor))
			return visitor;
		if (status || door->nvisitors > door->room ||
		    cc_run_time() - visitor->since >= PATIENCE)
			cc_door_dismiss(door, visitor);
	}
	return NULL;
}

void cc_door_admit(struct cc_door *door, struct cc_visitor *visitor, const void *rider,
		   struct cc_fd *socket)
{
	struct cc_pledge answer = { door->identity->rank, .lane = visitor->claim.lane };
	size_t sent = 0;

	if (rider)
		memcpy(answer.rider, rider, sizeof(answer.rider));
	answer.signature =
		cc_sign_pledge(door->identity, &visitor->greeting, &visitor->claim, &answer);
	/* If this fails, so will the socket's next use. */
	cc_write_more(visitor->socket.fd, &answer, sizeof(answer), &sent);
	if (socket)
		cc_fd_move(socket, &visitor->socket);
	cc_door_dismiss(door, visitor);
}
