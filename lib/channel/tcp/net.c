// SPDX-License-Identifier: MIT
/* Opening and closing a rank's network. */
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "channel/tcp/net.h"
#include "channel/uring.h"

static int open_verbs(struct cc_net *net)
{
	int err = cc_verbs_open(&net->verbs);

	if (err)
		net->verbs = NULL;
	if (err != -ENODEV)
		return err;
	cc_debug("rank %u: verbs is off: %s", net->identity.rank, cc_error_text());
	return 0;
}

int cc_net_open(struct cc_net **made, unsigned int rank, unsigned int nranks, bool wants_verbs,
		const struct in6_addr *favourite, struct cc_addresses *own)
{
	struct cc_net *net = calloc(1, sizeof(*net) + nranks * sizeof(net->peers[0]));
	int err;

	*made = net;
	if (!net)
		return cc_error(-ENOMEM, "no memory for a communicator");
	net->identity.rank = rank;
	net->process = cc_process_token;
	pthread_mutex_init(&net->lock, NULL);
	cc_listener_init(&net->listener, &net->identity);
	cc_process_lock();
	cc_fd_adopt(&net->kick, eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
	cc_process_unlock();
	err = net->kick.fd < 0 ? cc_system_error("create an eventfd") :
				 cc_find_addresses(own, favourite);
	err = err ?: cc_random(&net->identity.speaker, sizeof(net->identity.speaker));
	own->port = 0;
	err = err ?: cc_listener_open(&net->listener, own->list, own->count, &own->port);
	return err || !wants_verbs ? err : open_verbs(net);
}

void cc_net_drop_verbs(struct cc_net *net)
{
	if (net->verbs)
		cc_verbs_close(net->verbs, net->process != cc_process_token);
	net->verbs = NULL;
}

void cc_net_kick(struct cc_net *net)
{
	eventfd_write(net->kick.fd, 1);
}

/* Returns 1 while some neighbour is being dialed. */
static int check_neighbours(struct cc_net *net, bool late)
{
	uint64_t failure = cc_read_failure(net->transport->board);
	const struct cc_wire *wire;
	int status = 0;

	if (failure)
		return cc_recall_failure(net->transport, failure);
	LIST_FOREACH(wire, &net->wires, link) {
		if (wire->state != CC_DIALED && !(wire->state == CC_CLOSED && wire->error))
			continue;
		status = 1;
		if (wire->state == CC_DIALED && !late)
			continue;
		if (wire->connector)
			cc_connector_explain(wire->connector);
		else
			cc_explain("%s", wire->cause ?: "no answer");
		return cc_error(wire->error ?: -ETIMEDOUT,
				"cannot connect to rank %u (%s); check the firewall, or set COLLCOMM_INTERFACES",
				wire->peer, cc_error_text());
	}
	return status;
}

static int await_neighbours(struct cc_net *net, uint64_t deadline)
{
	for (uint64_t nap = 100 * CC_USEC;; nap = min_size(2 * nap, 10 * CC_MSEC)) {
		int status;

		pthread_mutex_lock(&net->lock);
		status = check_neighbours(net, cc_run_time() >= deadline);
		pthread_mutex_unlock(&net->lock);
		if (status <= 0)
			return status;
		cc_nap(nap);
	}
}

int cc_net_start(struct cc_net *net, struct cc_transport *transport, const struct cc_cpus *cpus,
		 int timeout_ms)
{
	uint64_t deadline = cc_deadline(cc_run_time(), timeout_ms);
	int err;

	net->transport = transport;
	net->timeout_ms = timeout_ms;
	if (!net->verbs)
		net->uring = cc_uring_open(CC_MAX_TRANSFERS, false);
	err = cc_gossip_start(net) ?: cc_thread_start(&net->thread, cpus, cc_net_serve, net);
	net->running = !err;
	/* Or else its neighbours would wait there for their whole timeout. */
	if (err)
		cc_listener_close(&net->listener);
	else
		cc_net_drain_at_exit(net);
	return err ?: await_neighbours(net, deadline);
}

struct in6_addr cc_net_working_address(struct cc_net *net)
{
	struct in6_addr address = {};
	const struct cc_wire *wire;

	pthread_mutex_lock(&net->lock);
	LIST_FOREACH(wire, &net->wires, link)
		if (wire->kind == CC_NEWS_WIRE && wire->state == CC_OPEN &&
		    cc_is_remote(net->transport, wire->peer))
			address = cc_local_address(wire->socket.fd);
	pthread_mutex_unlock(&net->lock);
	return address;
}

void cc_net_suggest_address(struct cc_net *net, unsigned int peer, const struct in6_addr *address)
{
	if (IN6_IS_ADDR_UNSPECIFIED(address))
		return;
	if (!cc_is_remote(net->transport, peer) &&
	    (peer == net->identity.rank || IN6_IS_ADDR_UNSPECIFIED(&net->working)))
		net->working = *address;
	pthread_mutex_lock(&net->lock);
	for (unsigned int rank = 0; rank < net->transport->nranks; rank++) {
		struct cc_net_peer *other = &net->peers[rank];

		if (other->host == net->peers[peer].host && !other->reached &&
		    (rank == peer || IN6_IS_ADDR_UNSPECIFIED(&other->likely)))
			other->likely = *address;
	}
	pthread_mutex_unlock(&net->lock);
}

void cc_net_accept_puts(struct cc_net *net, cc_land_fn land, void *arg)
{
	pthread_mutex_lock(&net->lock);
	net->land = land;
	net->land_arg = arg;
	pthread_mutex_unlock(&net->lock);
}

static void stop(struct cc_net *net)
{
	if (!cc_net_leave(net))
		return;
	pthread_mutex_lock(&net->lock);
	net->stopping = true;
	pthread_mutex_unlock(&net->lock);
	cc_net_kick(net);
	pthread_join(net->thread, NULL);
	cc_liveness_stop_probing(net);
}

void cc_net_close(struct cc_net *net)
{
	struct cc_wire *wire, *next;

	if (!net)
		return;
	/* The thread may have been changing its lists. The fork has closed the descriptors. */
	if (net->process != cc_process_token) {
		cc_net_drop_verbs(net);
		return;
	}
	stop(net);
	cc_listener_close(&net->listener);
	for (wire = LIST_FIRST(&net->wires); wire; wire = next) {
		next = LIST_NEXT(wire, link);
		cc_connector_free(wire->connector);
		cc_fd_close(&wire->socket);
		if (wire->pair)
			cc_verbs_disconnect(wire->pair, false);
		free(wire->neighbour);
		free(wire->cause);
		free(wire);
	}
	cc_net_drop_verbs(net);
	cc_uring_close(net->uring, false);
	cc_fd_close(&net->kick);
	cc_poller_free(&net->poller);
	pthread_mutex_destroy(&net->lock);
	free(net->addresses);
	free(net->keys);
	free(net);
}

size_t cc_net_private_bytes(const struct cc_net *net)
{
	return sizeof(*net) +
	       net->transport->nranks * (sizeof(net->peers[0]) + net->address_bytes) +
	       READ_ONCE(net->nwires) * sizeof(struct cc_wire);
}
