// SPDX-License-Identifier: MIT
#include "channel/tcp/landing.h"
#include "channel/tcp/net.h"
#include "channel/tcp/standby.h"

/* In one turn, so that a long put holds up nothing else. */
#define MAX_ROUNDS 8

static bool has_work(const struct cc_wire *wire)
{
	const struct cc_connection *connection = wire->connection;

	if (wire->has_landed_all)
		return false;
	return wire->in.parked.bytes || (connection->left && connection->current == wire) ||
	       wire->owes_ack || wire->is_ending || wire->broken;
}

static bool has_lander(struct cc_network *network, struct cc_wire *wire)
{
	struct cc_net *net;
	int peer;

	if (wire->user)
		return true;
	LIST_FOREACH(net, &network->nets, link)
		if (net->id == wire->id)
			break;
	peer = net && net->land ? cc_net_rank_of(net, wire->connection->peer) : -1;
	if (peer < 0 || net->peers[peer].wires[CC_PUTS_IN])
		return false;
	cc_net_adopt(net, wire, peer);
	return true;
}

/* Landing reorders the list, so the search starts anew each time. */
static struct cc_wire *next_in_round(struct cc_network *network, struct cc_connection *connection)
{
	struct cc_wire *wire;

	LIST_FOREACH(wire, &connection->wires, link)
		if (wire->round != connection->round && has_work(wire) && has_lander(network, wire))
			break;
	if (wire)
		wire->round = connection->round;
	return wire;
}

/* Returns whether it got on. */
static bool land(struct cc_network *network, struct cc_wire *wire)
{
	struct cc_net *net = container_of(wire->user, struct cc_net, user);
	bool more;

	cc_connection_unlock(wire->connection);
	pthread_mutex_unlock(&network->lock);
	more = net->land(net->user.arg, wire);
	pthread_mutex_lock(&network->lock);
	cc_connection_lock(wire->connection);
	wire->has_landed_all = wire->error;
	if (wire->error)
		net->user.stir(net->user.arg);
	return more || wire->error;
}

/* Other threads hold this connection's lock only for a moment, and touch no user's memory. */
void cc_land_puts(struct cc_network *network, struct cc_connection *connection)
{
	bool more = true;

	cc_connection_lock(connection);
	cc_standby_begin(connection);
	for (int i = 0; more && i < MAX_ROUNDS; i++) {
		uint64_t received = connection->received;
		struct cc_wire *wire;

		WRITE_ONCE(connection->has_work, false);
		connection->round++;
		cc_connection_read(connection, NULL, true);
		more = false;
		while ((wire = next_in_round(network, connection)))
			more |= land(network, wire);
		more |= connection->received != received;
	}
	connection->is_dry = !more;
	if (more)
		WRITE_ONCE(connection->has_work, true);
	cc_connection_unlock(connection);
}
