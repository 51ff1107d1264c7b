// SPDX-License-Identifier: MIT
/*
 * A rank watches all its sockets to other hosts, and those to its neighbours most closely. However
 * many hosts are lost, every group of survivors that can still pass news has a neighbour on one of
 * them, so all hear of it in the same time.
 * While a host is suspect, the rank dials all the others, so that the error can name every one.
 */
#include <stdlib.h>

#include "channel/tcp/net.h"

/* Silence is counted in checks and not in time, so a suspended process or guest finds none. */
#define CHECK_PERIOD (CC_CONTROL_IDLE_S * CC_SEC)
#define CONTROL_CHECKS (CC_SILENCE / CHECK_PERIOD)
/* A data socket is probed more rarely. */
#define DATA_CHECKS (CONTROL_CHECKS + 3)

static bool matters(const struct cc_net *net, unsigned int peer)
{
	return cc_is_remote(net->transport, peer) && !cc_net_has_gone(net, peer);
}

static void start_probing(struct cc_net *net)
{
	struct cc_connector **probes =
		calloc(net->transport->nranks, sizeof(struct cc_connector *));

	net->liveness.probes = probes;
	for (unsigned int rank = 0; probes && rank < net->transport->nranks; rank++) {
		unsigned int host = net->peers[rank].host;

		if (!probes[host] && matters(net, rank))
			probes[host] = cc_net_make_connector(net, rank);
	}
}

void cc_liveness_stop_probing(struct cc_net *net)
{
	struct cc_connector **probes = net->liveness.probes;

	for (unsigned int host = 0; probes && host < net->transport->nranks; host++)
		cc_connector_free(probes[host]);
	free(probes);
	net->liveness.probes = NULL;
}

static void step_probes(struct cc_net *net)
{
	struct cc_connector **probes = net->liveness.probes;

	for (unsigned int host = 0; probes && host < net->transport->nranks; host++) {
		if (probes[host] && (cc_connector_step(probes[host], &net->poller) != CC_DIALING ||
				     probes[host]->answered)) {
			cc_connector_free(probes[host]);
			probes[host] = NULL;
		}
	}
}

void cc_liveness_watch(struct cc_net *net)
{
	struct cc_connector **probes = net->liveness.probes;
	uint64_t now = cc_now();

	net->poller.longest = max_size(net->liveness.next_check, now + 1) - now;
	for (unsigned int host = 0; probes && host < net->transport->nranks; host++)
		if (probes[host])
			cc_connector_watch(probes[host], &net->poller);
}

/* A probe that has only just begun says nothing yet. */
static bool is_unanswered(const struct cc_net *net, unsigned int host)
{
	const struct cc_connector *probe = net->liveness.probes ? net->liveness.probes[host] : NULL;

	return probe && cc_run_time() - probe->since >= CC_SILENCE / 4;
}

static void find_lost(const struct cc_net *net, unsigned int peer, bool lost[CC_MAX_RANKS])
{
	for (unsigned int rank = 0; rank < net->transport->nranks; rank++) {
		unsigned int host = net->peers[rank].host;

		lost[rank] = matters(net, rank) &&
			     (host == net->peers[peer].host || is_unanswered(net, host));
	}
}

void cc_liveness_lose(struct cc_net *net, unsigned int peer)
{
	struct cc_transport *transport = net->transport;
	bool lost[CC_MAX_RANKS];
	int err;

	if (!matters(net, peer) || cc_read_failure(transport->board))
		return;
	find_lost(net, peer, lost);
	err = cc_explain_silence(lost, transport->nranks);
	/* A rank that is one exchange behind this one may also be waiting for that host. */
	cc_put_failure(transport,
		       cc_failure(READ_ONCE(*transport->stamp) - 1, transport->rank, err),
		       cc_error_text());
}

void cc_liveness_skip(struct cc_net *net, unsigned int peer)
{
	bool lost[CC_MAX_RANKS] = {};

	find_lost(net, peer, lost);
	for (unsigned int rank = 0; rank < net->transport->nranks; rank++)
		if (lost[rank])
			cc_gossip_mourn(net, rank);
}

bool cc_wire_is_suspect(const struct cc_wire *wire)
{
	return wire->silence.checks >= CONTROL_CHECKS / 2;
}

/* Returns whether its host is suspect. */
static bool check_wire(struct cc_net *net, struct cc_wire *wire)
{
	struct cc_silence *silence = &wire->silence;
	uint32_t segments;

	if (wire->state == CC_DIALED && wire->kind == CC_NEWS_WIRE && wire->connector)
		return !wire->connector->answered &&
		       cc_run_time() - wire->connector->since >= CC_SILENCE / 2;
	if (wire->state != CC_OPEN || wire->pair || !cc_is_remote(net->transport, wire->peer))
		return false;
	segments = cc_segments_received(wire->socket.fd);
	if (!segments)
		return false;
	silence->checks = segments == silence->segments ? silence->checks + 1 : 0;
	silence->segments = segments;
	if (silence->checks >= (wire->kind == CC_NEWS_WIRE ? CONTROL_CHECKS : DATA_CHECKS)) {
		cc_liveness_lose(net, wire->peer);
		/* Its peer may be known to have gone. Its user still reads all that has come. */
		shutdown(wire->socket.fd, SHUT_RDWR);
	}
	return cc_wire_is_suspect(wire) && wire->kind == CC_NEWS_WIRE && matters(net, wire->peer);
}

void cc_liveness_check(struct cc_net *net)
{
	uint64_t now = cc_now();
	struct cc_wire *wire;
	bool suspect = false;

	step_probes(net);
	if (now < net->liveness.next_check)
		return;
	net->liveness.next_check = now + CHECK_PERIOD;
	LIST_FOREACH(wire, &net->wires, link)
		suspect |= check_wire(net, wire);
	if (!suspect || cc_read_failure(net->transport->board))
		cc_liveness_stop_probing(net);
	else if (!net->liveness.probes)
		start_probing(net);
}
