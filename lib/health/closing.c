// SPDX-License-Identifier: MIT
/*
 * A rank's entry in the status page says that it is closing. Only the pairs that exist have
 * records, since nothing is queued for the others. One on another host has to be asked for.
 */
#include <string.h>

#include "channel/pair.h"
#include "health/closing.h"
#include "health/member.h"

static struct cc_closing read_record(const struct cc_closing *record)
{
	const uint16_t *bits = record->no_more_signals;
	/* Pairs with the release of the flags in write_record(). */
	struct cc_closing closing = { .flags = smp_load_acquire(&record->flags) };

	for (int context = 0; context < COLLCOMM_MAX_CONTEXTS; context++)
		/* Pairs with the release of these bits in write_record(). */
		closing.no_more_signals[context] = smp_load_acquire(&bits[context]);
	closing.last_turn = READ_ONCE(record->last_turn);
	closing.messages[0] = READ_ONCE(record->messages[0]);
	closing.messages[1] = READ_ONCE(record->messages[1]);
	closing.signals = READ_ONCE(record->signals);
	return closing;
}

static void write_record(struct cc_closing *record, const struct cc_closing *closing)
{
	WRITE_ONCE(record->last_turn, closing->last_turn);
	WRITE_ONCE(record->messages[0], closing->messages[0]);
	WRITE_ONCE(record->messages[1], closing->messages[1]);
	WRITE_ONCE(record->signals, closing->signals);
	for (int context = 0; context < COLLCOMM_MAX_CONTEXTS; context++)
		/* After the counts and the rings. Pairs with an acquire in read_record(). */
		smp_store_release(&record->no_more_signals[context],
				  closing->no_more_signals[context]);
	/* After the counts and the rings. Pairs with the first acquire in read_record(). */
	smp_store_release(&record->flags, closing->flags);
}

struct cc_closing cc_closing_with_nothing_queued(uint32_t last_turn)
{
	struct cc_closing closing = {
		.flags = CC_IS_CLOSING | CC_NO_MORE_SENDS | CC_NO_MORE_RECEIVES,
		.last_turn = last_turn,
	};

	memset(closing.no_more_signals, UINT8_MAX, sizeof(closing.no_more_signals));
	return closing;
}

static struct cc_closing read_local(const struct cc_transport *transport, unsigned int peer)
{
	const struct cc_member *member = cc_member(transport, peer);
	struct cc_closing closing = {};
	struct cc_pair pair;

	/* Pairs with the release in cc_announce_closing(). */
	if (!smp_load_acquire(&member->closing))
		return closing;
	if (cc_pair_exists(transport, peer)) {
		if (cc_pair_open(transport, peer, &pair))
			return closing;
		closing = read_record(&pair.in->closing);
		cc_pair_close(transport, &pair);
	}
	return closing.flags ? closing :
			       cc_closing_with_nothing_queued(READ_ONCE(member->last_turn));
}

static void write_local(struct cc_transport *transport, unsigned int peer,
			const struct cc_closing *closing)
{
	struct cc_pair pair;

	/* If anything is queued for the peer, the pair is mapped, and this cannot fail. */
	if (!cc_pair_exists(transport, peer) || cc_pair_open(transport, peer, &pair))
		return;
	write_record(&pair.out->closing, closing);
	cc_pair_close(transport, &pair);
}

void cc_announce_closing(struct cc_transport *transport, const struct cc_closing *closings)
{
	struct cc_member *self = cc_member(transport, transport->rank);

	for (unsigned int place = 0; place < transport->nlocal; place++)
		write_local(transport, transport->locals[place],
			    &closings[transport->locals[place]]);
	WRITE_ONCE(self->last_turn, closings->last_turn);
	/* Follows the pairs' records. Pairs with the acquire in read_local(). */
	smp_store_release(&self->closing, true);
	if (transport->net)
		cc_net_tell_closing(transport->net, closings);
}

bool cc_is_closing(const struct cc_transport *transport, unsigned int rank)
{
	if (cc_is_remote(transport, rank))
		return cc_net_is_closing(transport->net, rank);
	return READ_ONCE(cc_member(transport, rank)->closing);
}

struct cc_closing cc_ask_closing(struct cc_transport *transport, unsigned int peer)
{
	if (cc_is_remote(transport, peer))
		return cc_net_ask_closing(transport->net, peer);
	return read_local(transport, peer);
}
