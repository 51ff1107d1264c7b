/* SPDX-License-Identifier: MIT */
/*
 * Streams of bytes between the ranks of a host, for wide plans. They borrow the staging slots'
 * memory, so none may hold data while a plan of slots runs.
 */
#ifndef CC_TRANSPORT_RING_H
#define CC_TRANSPORT_RING_H

#include <sys/uio.h>

#include "channel/transport.h"

struct cc_rings {
	size_t bytes;
	unsigned int nlocal;
	uint8_t place[CC_MAX_RANKS]; /* among this host's ranks */
};

void cc_rings_lay_out(struct cc_rings *rings, const struct cc_transport *transport);

/* How many bytes @owner has put into its ring to @peer, or taken from @peer's, modulo 2^32. */
static inline uint32_t *cc_ring_count(const struct cc_transport *transport, size_t owner,
				      size_t peer, unsigned int lane, bool taken)
{
	return &transport->bells[owner * transport->nranks + peer].streamed[taken][lane];
}

/* Moves what it can at once, and stirs the peer if that has asked for it. */
size_t cc_ring_move(const struct cc_rings *rings, struct cc_transport *transport, unsigned int peer,
		    unsigned int lane, bool receives, const struct iovec *pieces,
		    unsigned int npieces);

#endif
