// SPDX-License-Identifier: MIT
/* The network's thread. It holds the lock except while it polls, and while it lands puts. */
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/eventfd.h>

#include "channel/tcp/net.h"

/* For one wire in one turn, so that a long put holds up nothing else. */
#define LANDINGS 8

_Static_assert(sizeof(struct cc_verbs_card) == CC_RIDER_BYTES, "a card rides in a pledge");

static bool needs_pair(const struct cc_net *net, const struct cc_wire *wire)
{
	return net->verbs && wire->kind != CC_NEWS_WIRE;
}

static void drop_pair(struct cc_wire *wire)
{
	if (wire->pair)
		cc_verbs_disconnect(wire->pair, false);
	wire->pair = NULL;
}

static bool has_card(const uint8_t *rider)
{
	static const uint8_t empty[CC_RIDER_BYTES];

	return memcmp(rider, empty, sizeof(empty)) != 0;
}

/* Often for want of memory that may be pinned. An empty card tells the peer to keep the socket. */
static int fall_back(const struct cc_net *net, struct cc_wire *wire, uint8_t *rider, int err)
{
	if (!err || !net->allows_tcp)
		return err;
	cc_debug("rank %u: tcp serves for a connection to rank %u: %s", net->identity.rank,
		 wire->peer, cc_error_text());
	drop_pair(wire);
	memset(rider, 0, CC_RIDER_BYTES);
	return 0;
}

static int prepare_pair(struct cc_net *net, struct cc_wire *wire, int socket, uint8_t *rider)
{
	unsigned int plane = wire->kind < CC_LANES ? wire->kind : 0;
	struct sockaddr_storage local = {};
	socklen_t length = sizeof(local);
	struct cc_verbs_card card;
	int err;

	drop_pair(wire);
	getsockname(socket, (struct sockaddr *)&local, &length);
	err = cc_verbs_prepare(net->verbs, plane, (struct sockaddr *)&local, &wire->pair, &card);
	if (err)
		wire->pair = NULL;
	else
		memcpy(rider, &card, sizeof(card));
	return err;
}

static int connect_pair(struct cc_wire *wire, const uint8_t *rider, bool second)
{
	struct cc_verbs_card card;

	memcpy(&card, rider, sizeof(card));
	return cc_verbs_connect(wire->pair, &card, second);
}

/* A rank that has left needs nothing more, and must not end the communicator of the rest. */
static void fail(struct cc_net *net, int err)
{
	if (!net->leaving)
		cc_gossip_fail(net, cc_blame(net->identity.rank, err));
}

/* Nobody waits on a neighbour's wire after init, so its error would go unnoticed. */
static void miss_neighbour(struct cc_net *net, const struct cc_wire *wire, int err, bool answered)
{
	if (cc_is_shortage(err))
		fail(net,
		     cc_error(err, "cannot connect to rank %u: %s", wire->peer, cc_error_text()));
	else if (err == -EHOSTUNREACH && !answered && net->land)
		cc_liveness_skip(net, wire->peer);
}

/* The thread's last error explains @err. */
static void settle(struct cc_net *net, struct cc_wire *wire, int err)
{
	bool answered = !wire->connector || wire->connector->answered;

	cc_connector_free(wire->connector);
	wire->connector = NULL;
	if (!err && wire->kind == CC_NEWS_WIRE)
		err = cc_gossip_meet(net, wire);
	if (err)
		cc_wire_fail(wire, err);
	if (err || wire->pair)
		cc_fd_close(&wire->socket);
	cc_wire_set_state(wire, err ? CC_CLOSED : CC_OPEN);
	if (err == -ECONNREFUSED)
		cc_gossip_mourn(net, wire->peer);
	else if (err && wire->kind == CC_NEWS_WIRE)
		miss_neighbour(net, wire, err, answered);
	cc_stir(net->transport, net->transport->rank);
}

/* Set-up has checked them. */
static void read_addresses(const struct cc_net *net, unsigned int rank,
			   struct cc_addresses *addresses)
{
	cc_unpack_addresses(addresses, net->addresses + rank * net->address_bytes,
			    net->address_bytes);
	addresses->port = net->peers[rank].port;
}

/* An address that this host has too, like Docker's, leads to the peer only if no other does. */
static void choose_addresses(const struct cc_net *net, unsigned int peer,
			     struct cc_addresses *chosen)
{
	const struct cc_net_peer *its = &net->peers[peer];
	struct cc_addresses own, all;

	read_addresses(net, net->identity.rank, &own);
	read_addresses(net, peer, &all);
	chosen->port = all.port;
	chosen->count = cc_addresses_have(&all, &its->likely);
	chosen->list[0] = its->likely;
	if (chosen->count && its->reached)
		return;
	for (unsigned int i = 0; i < all.count; i++)
		if (!cc_addresses_have(&own, &all.list[i]) &&
		    !cc_addresses_have(chosen, &all.list[i]))
			chosen->list[chosen->count++] = all.list[i];
	if (!chosen->count)
		*chosen = all;
}

struct cc_connector *cc_net_make_connector(const struct cc_net *net, unsigned int peer)
{
	struct cc_addresses addresses;
	struct cc_connector *connector;

	choose_addresses(net, peer, &addresses);
	connector = cc_connector_make(&net->identity, peer, &addresses, 1);
	/* Until a host has been reached, a missing route is a mistake and not an outage. */
	if (connector)
		connector->needs_route = IN6_IS_ADDR_UNSPECIFIED(&net->peers[peer].likely);
	return connector;
}

/* It will serve for the peer's whole host. */
static void remember_address(struct cc_net *net, unsigned int peer, const struct in6_addr *address)
{
	for (unsigned int rank = 0; rank < net->transport->nranks; rank++) {
		struct cc_net_peer *other = &net->peers[rank];

		if (other->host == net->peers[peer].host && (rank == peer || !other->reached)) {
			other->likely = *address;
			other->reached = true;
		}
	}
}

/* Returns CC_DIALING, CC_CONNECTED or an error. */
static int dial(struct cc_net *net, struct cc_wire *wire)
{
	struct cc_connector *connector = wire->connector;
	int status;

	/* One that has had the claim may have answered, and sent all it had, before it went. */
	if (wire->kind != CC_NEWS_WIRE && !(connector && connector->chosen) &&
	    cc_net_has_gone(net, wire->peer))
		return cc_error(-ECONNRESET, "the peer has gone");
	if (!connector) {
		connector = cc_net_make_connector(net, wire->peer);
		if (!connector)
			return cc_error(-ENOMEM, "no memory for a connection");
		wire->connector = connector;
	}
	status = cc_connector_step(connector, &net->poller);
	if (status == CC_GREETED) {
		uint8_t *rider = connector->claim.rider;

		status = 0;
		if (needs_pair(net, wire))
			status = prepare_pair(net, wire, connector->chosen->socket.fd, rider);
		return fall_back(net, wire, rider, status) ?:
			       cc_connector_claim(connector, wire->kind);
	}
	if (status != CC_CONNECTED)
		return status;
	remember_address(net, wire->peer, &connector->chosen->address);
	cc_fd_move(&wire->socket, &connector->chosen->socket);
	if (!has_card(connector->answer.rider))
		drop_pair(wire);
	return (wire->pair ? connect_pair(wire, connector->answer.rider, true) : 0) ?: CC_CONNECTED;
}

/* This rank's end of the wire that a peer dials as @lane, or -1 if it may not. */
static int kind_for(struct cc_net *net, const struct cc_pledge *claim)
{
	unsigned int me = net->identity.rank;

	if (claim->rank >= net->transport->nranks || claim->rank == me)
		return -1;
	if (claim->lane == CC_NEWS_WIRE)
		return cc_gossip_may_visit(net, claim->rank) ? CC_NEWS_WIRE : -1;
	if (!cc_is_remote(net->transport, claim->rank))
		return -1;
	if (claim->lane < CC_LANES)
		return claim->rank < me ? (int)claim->lane : -1;
	if (claim->lane == CC_MESSAGES_OUT)
		return CC_MESSAGES_IN;
	return claim->lane == CC_PUTS_OUT && net->land ? CC_PUTS_IN : -1;
}

static void admit(struct cc_net *net, struct cc_visitor *visitor)
{
	unsigned int peer = visitor->claim.rank;
	int kind = kind_for(net, &visitor->claim), err = 0;
	uint8_t rider[CC_RIDER_BYTES] = {};
	struct cc_wire *wire = NULL;

	if (kind >= 0 && kind != CC_NEWS_WIRE)
		wire = net->peers[peer].wires[kind];
	if (kind >= 0 && !wire) {
		wire = cc_wire_make(net, peer, kind, false);
		if (!wire)
			fail(net, cc_error(-ENOMEM, "no memory for a connection"));
	}
	if (!wire || wire->state != CC_AWAITED) {
		cc_listener_dismiss(&net->listener, visitor);
		return;
	}
	if (needs_pair(net, wire) && has_card(visitor->claim.rider))
		err = prepare_pair(net, wire, visitor->socket.fd, rider) ?:
			      connect_pair(wire, visitor->claim.rider, false);
	err = fall_back(net, wire, rider, err);
	if (err) {
		fail(net, err);
		cc_listener_dismiss(&net->listener, visitor);
	} else {
		cc_listener_admit(&net->listener, visitor, rider, &wire->socket);
	}
	settle(net, wire, err);
}

static void land(struct cc_net *net, struct cc_wire *wire)
{
	bool more = true;

	pthread_mutex_unlock(&net->lock);
	for (int i = 0; more && i < LANDINGS; i++) {
		more = net->land(net->land_arg, wire);
		if (more || !wire->pair || wire->error)
			continue;
		wire->armed_fd = cc_verbs_arm(wire->pair);
		if (wire->armed_fd < 0)
			cc_wire_fail(wire, wire->armed_fd);
		more = net->land(net->land_arg, wire);
	}
	pthread_mutex_lock(&net->lock);
	wire->armed = more ? 0 : POLLIN;
	if (!wire->pair)
		wire->armed_fd = wire->socket.fd;
	if (!wire->error)
		return;
	cc_fd_close(&wire->socket);
	cc_wire_set_state(wire, CC_CLOSED);
	cc_stir(net->transport, net->transport->rank);
}

static void watch(struct cc_net *net, struct cc_wire *wire)
{
	struct cc_poller *poller = &net->poller;

	wire->watched = wire->state == CC_OPEN && wire->armed;
	if (wire->watched)
		wire->watch = cc_poller_add(poller, wire->armed_fd, wire->armed);
	else if (wire->connector)
		cc_connector_watch(wire->connector, poller);
	else if (wire->state == CC_DIALED || (wire->state == CC_OPEN && wire->kind == CC_PUTS_IN))
		cc_poller_wake_by(poller, 0);
	/* A queue pair gives no event when its peer has gone. */
	if (wire->state == CC_OPEN && wire->kind == CC_PUTS_IN && wire->pair &&
	    cc_net_has_gone(net, wire->peer))
		cc_poller_wake_by(poller, 0);
}

static void tend(struct cc_net *net, struct cc_wire *wire)
{
	bool ready = wire->watched && cc_poller_ready(&net->poller, wire->watch);

	if (wire->state == CC_DIALED) {
		int status = dial(net, wire);

		if (status != CC_DIALING)
			settle(net, wire, status < 0 ? status : 0);
	} else if (wire->state != CC_OPEN) {
		return;
	} else if (wire->kind == CC_PUTS_IN) {
		if (ready || !wire->armed || cc_net_has_gone(net, wire->peer))
			land(net, wire);
	} else if (ready && wire->kind == CC_NEWS_WIRE) {
		cc_gossip_listen(net, wire);
	} else if (ready) {
		wire->armed = 0;
		cc_stir(net->transport, net->transport->rank);
	}
}

/* A peer that leaves waits for acknowledgments, which this kernel would delay for 40 ms. */
static void acknowledge_departures(struct cc_net *net)
{
	struct cc_wire *wire;

	LIST_FOREACH(wire, &net->wires, link) {
		if (wire->state != CC_OPEN || wire->pair || wire->acknowledged ||
		    !cc_net_has_gone(net, wire->peer))
			continue;
		wire->acknowledged = true;
		setsockopt(wire->socket.fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ true }, sizeof(int));
	}
}

static void answer_listener(struct cc_net *net)
{
	int err = cc_listener_greet(&net->listener, &net->poller);
	struct cc_visitor *visitor;

	if (err)
		fail(net, err);
	while ((visitor = cc_listener_next(&net->listener, &net->poller)))
		admit(net, visitor);
	/* A neighbour that is still in the backlog would hear of no failure, and wait there. */
	if (err && cc_gossip_awaits_visit(net))
		cc_listener_close(&net->listener);
}

static void take_turn(struct cc_net *net)
{
	struct cc_poller *poller = &net->poller;
	unsigned int kick;
	struct cc_wire *wire;
	eventfd_t kicks;

	cc_poller_reset(poller, CC_NEVER);
	kick = cc_poller_add(poller, net->kick.fd, POLLIN);
	cc_listener_watch(&net->listener, poller);
	cc_liveness_watch(net);
	LIST_FOREACH(wire, &net->wires, link)
		watch(net, wire);
	pthread_mutex_unlock(&net->lock);
	cc_poller_wait(poller);
	if (cc_poller_ready(poller, kick))
		eventfd_read(net->kick.fd, &kicks);
	pthread_mutex_lock(&net->lock);
	answer_listener(net);
	/* New wires go in at the head, and none is removed. */
	LIST_FOREACH(wire, &net->wires, link)
		tend(net, wire);
	acknowledge_departures(net);
	cc_liveness_check(net);
	cc_gossip_spread(net);
}

void *cc_net_serve(void *arg)
{
	struct cc_net *net = arg;

	pthread_setname_np(pthread_self(), "collcomm-net");
	pthread_mutex_lock(&net->lock);
	while (!net->stopping)
		take_turn(net);
	pthread_mutex_unlock(&net->lock);
	return NULL;
}
