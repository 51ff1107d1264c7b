// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "channel/tcp/net.h"

#define TREE_ARITY 4
#define ROLL_CALL_TIME (300 * CC_MSEC)
/* From one neighbour in one turn. */
#define MAX_FRAMES 16

static const struct cc_member *self_of(const struct cc_net *net)
{
	return cc_member(net->transport, net->transport->rank);
}

bool cc_net_has_gone(const struct cc_net *net, unsigned int peer)
{
	return cc_set_has(&net->gossip.news.left, peer) || cc_set_has(&net->gossip.news.dead, peer);
}

bool cc_net_is_closing(const struct cc_net *net, unsigned int peer)
{
	return cc_set_has(&net->gossip.news.closing, peer);
}

enum cc_presence cc_net_presence(const struct cc_net *net, unsigned int peer)
{
	const struct cc_wire *puts;

	if (!cc_net_has_gone(net, peer))
		return CC_PRESENT;
	/* Pairs with the release in cc_wire_make(). */
	puts = smp_load_acquire(&net->peers[peer].wires[CC_PUTS_IN]);
	if (puts && cc_wire_state(puts) != CC_CLOSED)
		return CC_PRESENT;
	return cc_set_has(&net->gossip.news.left, peer) ? CC_LEFT : CC_DEAD;
}

static int befriend(struct cc_net *net, unsigned int peer)
{
	if (peer == net->identity.rank || cc_set_has(&net->gossip.dialed, peer))
		return 0;
	if (!cc_wire_make(net, peer, CC_NEWS_WIRE, true))
		return cc_error(-ENOMEM, "no memory for a connection");
	cc_set_add(&net->gossip.dialed, peer);
	cc_net_kick(net);
	return 0;
}

static int close_ring(struct cc_net *net)
{
	unsigned int n = net->transport->nranks, me = net->identity.rank, peer = me;

	do
		peer = (peer + n - 1) % n;
	while (peer != me && cc_net_has_gone(net, peer));
	return befriend(net, peer);
}

int cc_gossip_start(struct cc_net *net)
{
	unsigned int me = net->identity.rank;

	return close_ring(net) ?: befriend(net, me ? (me - 1) / TREE_ARITY : me);
}

bool cc_gossip_may_visit(struct cc_net *net, unsigned int peer)
{
	bool first = !cc_set_has(&net->gossip.visited, peer);

	cc_set_add(&net->gossip.visited, peer);
	return first;
}

bool cc_gossip_awaits_visit(const struct cc_net *net)
{
	unsigned int n = net->transport->nranks, me = net->identity.rank;

	for (unsigned int peer = 0; peer < n; peer++)
		if (((peer && (peer - 1) / TREE_ARITY == me) || peer == (me + 1) % n) &&
		    !cc_set_has(&net->gossip.visited, peer))
			return true;
	return false;
}

static void speak(struct cc_net *net, struct cc_wire *wire)
{
	struct cc_neighbour *neighbour = wire->neighbour;
	const size_t size = sizeof(neighbour->outgoing);
	int status = cc_write_more(wire->socket.fd, &neighbour->outgoing, size, &neighbour->sent);

	if (status == 1 && neighbour->edition != net->gossip.edition) {
		neighbour->outgoing = net->gossip.news;
		neighbour->outgoing.for_neighbour =
			cc_read_closing(net->transport, net->identity.rank, wire->peer);
		neighbour->edition = net->gossip.edition;
		neighbour->sent = 0;
		status = cc_write_more(wire->socket.fd, &neighbour->outgoing, size,
				       &neighbour->sent);
	}
	/* An error is left for the reading, which first gets the neighbour's last words. */
	if (!status && !(wire->armed & POLLOUT))
		cc_net_kick(net);
	wire->armed = status ? POLLIN : POLLIN | POLLOUT;
}

int cc_gossip_meet(struct cc_net *net, struct cc_wire *wire)
{
	wire->neighbour = calloc(1, sizeof(*wire->neighbour));
	if (!wire->neighbour)
		return cc_error(-ENOMEM, "no memory for a connection");
	wire->neighbour->sent = sizeof(wire->neighbour->outgoing);
	wire->armed_fd = wire->socket.fd;
	cc_keep_alive(wire->socket.fd, CC_CONTROL_IDLE_S);
	speak(net, wire);
	return 0;
}

static bool note_missed(struct cc_news *news, unsigned int rank, uint32_t last_turn)
{
	if (news->missed_plus_one && cc_reached(last_turn, news->last_turn))
		return false;
	news->missed_plus_one = rank + 1;
	news->last_turn = last_turn;
	return true;
}

void cc_gossip_mourn(struct cc_net *net, unsigned int peer)
{
	if (cc_net_has_gone(net, peer))
		return;
	cc_set_add(&net->gossip.news.dead, peer);
	net->gossip.edition++;
}

/* No rank finishes a call before all have begun it, so the dead finished none that this has not. */
static bool bound_the_dead(struct cc_net *net)
{
	struct cc_gossip *gossip = &net->gossip;
	bool changed = false;

	for (unsigned int rank = 0; rank < net->transport->nranks; rank++)
		if (cc_set_has(&gossip->news.dead, rank) && !cc_set_has(&gossip->mourned, rank))
			changed |= note_missed(&gossip->news, rank,
					       READ_ONCE(self_of(net)->entered.turn));
	gossip->mourned = gossip->news.dead;
	return changed;
}

static bool note_latecomer(struct cc_roll_call *roll_call, struct cc_latecomer latecomer)
{
	for (int i = 0; latecomer.rank_plus_one && i < CC_LATE_RANKS_DETAILED; i++) {
		struct cc_latecomer *place = &roll_call->late[i];

		if (place->rank_plus_one && place->rank_plus_one < latecomer.rank_plus_one)
			continue;
		if (place->rank_plus_one == latecomer.rank_plus_one)
			return false;
		memmove(place + 1, place, (CC_LATE_RANKS_DETAILED - 1 - i) * sizeof(*place));
		*place = latecomer;
		return true;
	}
	return false;
}

/* That of the earliest turn stands. */
static bool merge_roll_call(struct cc_roll_call *own, const struct cc_roll_call *heard)
{
	bool changed = false;

	if (!heard->called || (own->called && !cc_reached(own->turn, heard->turn)))
		return false;
	if (!own->called || own->turn != heard->turn) {
		*own = (struct cc_roll_call){ true, .turn = heard->turn };
		changed = true;
	}
	changed |= cc_set_merge(&own->answered, &heard->answered);
	changed |= cc_set_merge(&own->arrived, &heard->arrived);
	for (int i = 0; i < CC_LATE_RANKS_DETAILED; i++)
		changed |= note_latecomer(own, heard->late[i]);
	return changed;
}

static bool answer_roll_call(struct cc_net *net)
{
	struct cc_roll_call *roll_call = &net->gossip.news.roll_call;
	unsigned int me = net->identity.rank;
	struct cc_signature last;

	if (!roll_call->called || cc_set_has(&roll_call->answered, me))
		return false;
	last = cc_read_call(&self_of(net)->entered);
	cc_set_add(&roll_call->answered, me);
	if (cc_reached(last.turn, roll_call->turn))
		cc_set_add(&roll_call->arrived, me);
	else
		note_latecomer(roll_call, (struct cc_latecomer){ me + 1, last });
	return true;
}

/* The latest stands. */
static bool merge_census(struct cc_census *own, const struct cc_census *heard)
{
	if (heard->number == own->number)
		return cc_set_merge(&own->held_up, &heard->held_up);
	if (heard->number < own->number)
		return false;
	*own = *heard;
	return true;
}

/* Every rank of this host may write the same text, while others read it. */
static void post_foreign_failure(struct cc_transport *transport, const struct cc_news *heard)
{
	unsigned int rank = cc_failure_rank(heard->failure);
	char *text = cc_member(transport, rank)->failure_text;

	cc_process_lock();
	for (size_t i = 0; cc_is_remote(transport, rank) && heard->failure_text[i]; i++)
		if (text[i] != heard->failure_text[i])
			text[i] = heard->failure_text[i];
	cc_process_unlock();
	cc_put_failure(transport, heard->failure, NULL);
}

static bool is_sane(const struct cc_news *heard, unsigned int nranks)
{
	for (int i = 0; i < CC_LATE_RANKS_DETAILED; i++)
		if (heard->roll_call.late[i].rank_plus_one > nranks)
			return false;
	if (heard->failure &&
	    (cc_failure_rank(heard->failure) >= nranks || !cc_failure_errno(heard->failure)))
		return false;
	return heard->missed_plus_one <= nranks && !heard->failure_text[CC_ERROR_MAX - 1];
}

void cc_gossip_fail(struct cc_net *net, int err)
{
	struct cc_transport *transport = net->transport;

	/* It ends whatever call is under way. */
	cc_put_failure(transport, cc_failure(READ_ONCE(*transport->stamp), transport->rank, err),
		       cc_error_text());
}

static void merge(struct cc_net *net, const struct cc_news *heard)
{
	struct cc_news *news = &net->gossip.news;
	bool changed = merge_roll_call(&news->roll_call, &heard->roll_call);

	/* First, since it may be why a rank has gone. */
	if (heard->failure)
		post_foreign_failure(net->transport, heard);
	if (cc_set_has(&heard->dead, net->identity.rank) && !net->leaving)
		cc_gossip_fail(net,
			       cc_error(-ECONNRESET,
					"a connection to rank %u broke, though that rank lives; check the network",
					net->identity.rank));
	changed |= cc_set_merge(&news->left, &heard->left);
	changed |= cc_set_merge(&news->dead, &heard->dead);
	changed |= cc_set_merge(&news->closing, &heard->closing);
	changed |= merge_census(&news->census, &heard->census);
	if (heard->missed_plus_one)
		changed |= note_missed(news, heard->missed_plus_one - 1, heard->last_turn);
	net->gossip.edition += changed;
}

/* A rank of this host writes its record itself. */
static void note_closing(struct cc_net *net, unsigned int peer, const struct cc_closing *closing)
{
	if (closing->flags && cc_is_remote(net->transport, peer))
		cc_write_closing(net->transport, peer, net->identity.rank, closing);
}

void cc_gossip_listen(struct cc_net *net, struct cc_wire *wire)
{
	struct cc_neighbour *neighbour = wire->neighbour;
	int status = 1;

	for (int i = 0; status == 1 && i < MAX_FRAMES; i++) {
		status = cc_read_more(wire->socket.fd, &neighbour->incoming,
				      sizeof(neighbour->incoming), &neighbour->got);
		if (status != 1)
			break;
		neighbour->got = 0;
		if (is_sane(&neighbour->incoming, net->transport->nranks)) {
			neighbour->standing = neighbour->incoming.standing;
			merge(net, &neighbour->incoming);
			note_closing(net, wire->peer, &neighbour->incoming.for_neighbour);
			continue;
		}
		status = cc_error(-EPROTO, "rank %u sent rank %u news that makes no sense",
				  wire->peer, net->identity.rank);
		cc_gossip_fail(net, status);
	}
	if (status >= 0) {
		speak(net, wire);
	} else {
		cc_fd_close(&wire->socket);
		cc_wire_set_state(wire, CC_CLOSED);
		/* The kernel's own probes ran out, as they do while this process is stopped. */
		if (status == -ETIMEDOUT || status == -EHOSTUNREACH || status == -ENETUNREACH)
			cc_liveness_lose(net, wire->peer);
		cc_gossip_mourn(net, wire->peer);
	}
	cc_wake_self(net->transport);
}

static bool copy_failure(struct cc_net *net)
{
	uint64_t failure = cc_read_failure(net->transport->board);
	struct cc_news *news = &net->gossip.news;
	unsigned int rank = cc_failure_rank(failure) % net->transport->nranks;

	if (failure == news->failure)
		return false;
	news->failure = failure;
	memset(news->failure_text, 0, CC_ERROR_MAX);
	if (cc_failure_errno(failure) != -ECANCELED)
		snprintf(news->failure_text, CC_ERROR_MAX, "%.*s", CC_ERROR_MAX - 1,
			 cc_member(net->transport, rank)->failure_text);
	return true;
}

void cc_gossip_spread(struct cc_net *net)
{
	struct cc_gossip *gossip = &net->gossip;
	struct cc_wire *wire;

	gossip->edition += copy_failure(net);
	if (gossip->edition == gossip->spread_edition)
		return;
	gossip->edition += bound_the_dead(net);
	gossip->edition += answer_roll_call(net);
	gossip->spread_edition = gossip->edition;
	LIST_FOREACH(wire, &net->wires, link)
		if (wire->kind == CC_NEWS_WIRE && wire->state == CC_OPEN)
			speak(net, wire);
	/* Short of memory, the next news is another try. */
	close_ring(net);
	cc_stir(net->transport, net->transport->rank);
}

void cc_gossip_leave(struct cc_net *net)
{
	struct cc_news *news = &net->gossip.news;

	cc_set_add(&news->left, net->identity.rank);
	note_missed(news, net->identity.rank, self_of(net)->finished);
	net->gossip.edition++;
	cc_gossip_spread(net);
}

void cc_net_tell(struct cc_net *net)
{
	pthread_mutex_lock(&net->lock);
	cc_gossip_spread(net);
	pthread_mutex_unlock(&net->lock);
}

void cc_net_tell_waiting(struct cc_net *net, const struct cc_signature *call, uint64_t number)
{
	struct cc_standing *standing = &net->gossip.news.standing;

	pthread_mutex_lock(&net->lock);
	net->gossip.edition += standing->waiting_number != number;
	standing->waiting = *call;
	standing->waiting_number = number;
	cc_gossip_spread(net);
	pthread_mutex_unlock(&net->lock);
}

void cc_net_tell_refusal(struct cc_net *net, const struct cc_signature *call, uint64_t number)
{
	struct cc_standing *standing = &net->gossip.news.standing;

	pthread_mutex_lock(&net->lock);
	if (!standing->last_refused || standing->last_refused + 1 != number)
		standing->first_refused = number;
	standing->last_refused = number;
	standing->refused = *call;
	net->gossip.edition++;
	cc_gossip_spread(net);
	pthread_mutex_unlock(&net->lock);
}

void cc_net_tell_closing(struct cc_net *net, uint32_t last_turn)
{
	pthread_mutex_lock(&net->lock);
	cc_set_add(&net->gossip.news.closing, net->identity.rank);
	note_missed(&net->gossip.news, net->identity.rank, last_turn);
	net->gossip.edition++;
	cc_gossip_spread(net);
	pthread_mutex_unlock(&net->lock);
}

void cc_net_tell_census(struct cc_net *net, const struct cc_census *census)
{
	pthread_mutex_lock(&net->lock);
	net->gossip.edition += merge_census(&net->gossip.news.census, census);
	cc_gossip_spread(net);
	pthread_mutex_unlock(&net->lock);
}

struct cc_census cc_net_census(struct cc_net *net)
{
	struct cc_census census;

	pthread_mutex_lock(&net->lock);
	census = net->gossip.news.census;
	pthread_mutex_unlock(&net->lock);
	return census;
}

void cc_net_befriend(struct cc_net *net, unsigned int peer)
{
	pthread_mutex_lock(&net->lock);
	/* Short of memory, the next call is another try. */
	if (!cc_set_has(&net->gossip.visited, peer) && !cc_net_has_gone(net, peer))
		befriend(net, peer);
	pthread_mutex_unlock(&net->lock);
}

int cc_net_find_missed(struct cc_net *net, uint32_t turn)
{
	const struct cc_news *news = &net->gossip.news;
	int missed;

	pthread_mutex_lock(&net->lock);
	missed = cc_reached(news->last_turn, turn) ? -1 : (int)news->missed_plus_one - 1;
	pthread_mutex_unlock(&net->lock);
	return missed;
}

int cc_net_find_dissent(struct cc_net *net, const struct cc_signature *call, uint64_t number,
			struct cc_standing *standing)
{
	const struct cc_wire *wire;

	pthread_mutex_lock(&net->lock);
	LIST_FOREACH(wire, &net->wires, link) {
		if (!wire->neighbour)
			continue;
		*standing = wire->neighbour->standing;
		if ((standing->first_refused <= number && number <= standing->last_refused) ||
		    (standing->waiting_number == number && !cc_same_call(&standing->waiting, call)))
			break;
	}
	pthread_mutex_unlock(&net->lock);
	return wire ? wire->peer : -1;
}

struct cc_roll_call cc_net_call_roll(struct cc_net *net, uint32_t turn)
{
	struct cc_roll_call roll_call = { true, .turn = turn };
	uint64_t end = cc_run_time() + ROLL_CALL_TIME;

	for (;;) {
		struct cc_news *news = &net->gossip.news;

		pthread_mutex_lock(&net->lock);
		net->gossip.edition += merge_roll_call(&news->roll_call, &roll_call);
		cc_gossip_spread(net);
		roll_call = news->roll_call;
		pthread_mutex_unlock(&net->lock);
		if (cc_set_count(&roll_call.answered) >= net->transport->nranks ||
		    cc_run_time() >= end)
			return roll_call;
		cc_nap(CC_MSEC);
	}
}
