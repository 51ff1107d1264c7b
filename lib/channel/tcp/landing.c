// SPDX-License-Identifier: MIT
#include "channel/tcp/landing.h"
#include "channel/tcp/net.h"
#include "channel/tcp/standby.h"

/* In one turn, so that a long put holds up nothing else. */
#define MAX_ROUNDS 8

static bool has_work(const struct cc_net_stream *stream)
{
	const struct cc_connection *connection = stream->connection;

	if (stream->has_landed_all)
		return false;
	return stream->in.parked.bytes || (connection->left && connection->current == stream) ||
	       stream->owes_ack || stream->is_ending || stream->broken;
}

static bool find_user(struct cc_network *network, struct cc_net_stream *stream)
{
	struct cc_net *net;
	int peer;

	if (stream->user)
		return true;
	LIST_FOREACH(net, &network->nets, link)
		if (net->id == stream->id)
			break;
	peer = net && net->land ? cc_net_rank_of(net, stream->connection->peer) : -1;
	if (peer < 0 || net->peers[peer].streams[CC_PUTS_IN])
		return false;
	cc_net_adopt(net, stream, peer);
	return true;
}

/* Landing reorders the list, so the search starts anew each time. */
static struct cc_net_stream *next_in_round(struct cc_network *network,
					   struct cc_connection *connection)
{
	struct cc_net_stream *stream;

	LIST_FOREACH(stream, &connection->streams, link)
		if (stream->round != connection->round && has_work(stream) &&
		    find_user(network, stream))
			break;
	if (stream)
		stream->round = connection->round;
	return stream;
}

/* Returns whether it got on. */
static bool land(struct cc_network *network, struct cc_net_stream *stream)
{
	struct cc_net *net = container_of(stream->user, struct cc_net, user);
	bool more;

	cc_connection_unlock(stream->connection);
	pthread_mutex_unlock(&network->lock);
	more = net->land(net->user.arg, stream);
	pthread_mutex_lock(&network->lock);
	cc_connection_lock(stream->connection);
	stream->has_landed_all = stream->error;
	if (stream->error)
		net->user.wake(net->user.arg);
	return more || stream->error;
}

/* Other threads hold this connection's lock only for a moment, and touch no user's memory. */
void cc_land_puts(struct cc_network *network, struct cc_connection *connection)
{
	bool more = true;

	cc_connection_lock(connection);
	cc_standby_begin(connection);
	for (int i = 0; more && i < MAX_ROUNDS; i++) {
		uint64_t received = connection->received;
		struct cc_net_stream *stream;

		WRITE_ONCE(connection->has_work, false);
		connection->round++;
		cc_connection_read(connection, NULL, true);
		more = false;
		while ((stream = next_in_round(network, connection)))
			more |= land(network, stream);
		more |= connection->received != received;
	}
	connection->is_dry = !more;
	if (more)
		WRITE_ONCE(connection->has_work, true);
	cc_connection_unlock(connection);
}
