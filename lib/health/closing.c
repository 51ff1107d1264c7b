// SPDX-License-Identifier: MIT
/* A pair's record is in this host's memory. One on another host has to be asked for. */
#include <string.h>

#include "channel/transport.h"
#include "health/member.h"

static struct cc_closing *record_of(const struct cc_transport *transport, size_t from, size_t to)
{
	return &transport->bells[from * transport->nranks + to].closing;
}

struct cc_closing cc_read_closing(const struct cc_transport *transport, unsigned int from,
				  unsigned int to)
{
	const struct cc_closing *record = record_of(transport, from, to);
	const uint16_t *bits = record->no_more_signals;
	/* Pairs with the release of the flags in cc_write_closing(). */
	struct cc_closing closing = { .flags = smp_load_acquire(&record->flags) };

	for (int context = 0; context < COLLCOMM_MAX_CONTEXTS; context++)
		/* Pairs with the release of these bits in cc_write_closing(). */
		closing.no_more_signals[context] = smp_load_acquire(&bits[context]);
	closing.last_turn = READ_ONCE(record->last_turn);
	closing.messages[0] = READ_ONCE(record->messages[0]);
	closing.messages[1] = READ_ONCE(record->messages[1]);
	closing.signals = READ_ONCE(record->signals);
	return closing;
}

bool cc_write_closing(struct cc_transport *transport, unsigned int from, unsigned int to,
		      const struct cc_closing *closing)
{
	struct cc_closing *record = record_of(transport, from, to);
	bool changed = record->flags != closing->flags ||
		       memcmp(record->no_more_signals, closing->no_more_signals,
			      sizeof(record->no_more_signals)) != 0;

	WRITE_ONCE(record->last_turn, closing->last_turn);
	WRITE_ONCE(record->messages[0], closing->messages[0]);
	WRITE_ONCE(record->messages[1], closing->messages[1]);
	WRITE_ONCE(record->signals, closing->signals);
	for (int context = 0; context < COLLCOMM_MAX_CONTEXTS; context++)
		/* After the counts and the rings. Pairs with an acquire in cc_read_closing(). */
		smp_store_release(&record->no_more_signals[context],
				  closing->no_more_signals[context]);
	/* After the counts and the rings. Pairs with the first acquire in cc_read_closing(). */
	smp_store_release(&record->flags, closing->flags);
	return changed;
}

void cc_announce_closing(struct cc_transport *transport, const struct cc_closing *closings)
{
	bool changed = false;

	for (unsigned int peer = 0; peer < transport->nranks; peer++)
		changed |= cc_write_closing(transport, transport->rank, peer, &closings[peer]);
	if (changed && transport->net)
		cc_net_tell_closing(transport->net, closings);
}

bool cc_is_closing(const struct cc_transport *transport, unsigned int rank)
{
	if (cc_is_remote(transport, rank))
		return cc_net_is_closing(transport->net, rank);
	return cc_read_closing(transport, rank, transport->rank).flags;
}

struct cc_closing cc_ask_closing(struct cc_transport *transport, unsigned int peer)
{
	if (cc_is_remote(transport, peer))
		return cc_net_ask_closing(transport->net, peer);
	return cc_read_closing(transport, peer, transport->rank);
}
