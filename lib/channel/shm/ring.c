// SPDX-License-Identifier: MIT
#include <string.h>

#include "channel/shm/ring.h"

#define LARGEST_RING (128 * CC_KIB)
/* A move takes at most this share of a ring, so that its two ends work at once. */
#define SHARES 4

void cc_rings_lay_out(struct cc_rings *rings, const struct cc_transport *transport)
{
	size_t n = 0;

	for (unsigned int rank = 0; rank < transport->nranks; rank++)
		if (!cc_is_remote(transport, rank))
			rings->place[rank] = n++;
	rings->nlocal = n;
	n = max_size(n, 1);
	rings->bytes =
		min_size(rounddown_pow_of_two(transport->lane_stride / (n * n)), LARGEST_RING);
}

static void copy(char *ring, size_t ring_bytes, size_t at, char *data, size_t bytes, bool receives)
{
	for (size_t done = 0, part; done < bytes; done += part) {
		size_t offset = (at + done) % ring_bytes;

		part = min_size(bytes - done, ring_bytes - offset);
		if (receives)
			memcpy(data + done, ring + offset, part);
		else
			memcpy(ring + offset, data + done, part);
	}
}

size_t cc_ring_move(const struct cc_rings *rings, struct cc_transport *transport, unsigned int peer,
		    unsigned int lane, bool receives, const struct iovec *pieces,
		    unsigned int npieces)
{
	size_t me = transport->rank, moved = 0, room;
	size_t from = rings->place[receives ? peer : me], to = rings->place[receives ? me : peer];
	char *ring = transport->slots + lane * transport->lane_stride +
		     (from * rings->nlocal + to) * rings->bytes;
	uint32_t *mine = cc_ring_count(transport, me, peer, lane, receives);
	uint32_t *wanted = &cc_member(transport, peer)->wants_stirring;
	/* Pairs with the peer's release below. */
	uint32_t theirs = smp_load_acquire(cc_ring_count(transport, peer, me, lane, !receives));

	room = receives ? (uint32_t)(theirs - *mine) : rings->bytes - (uint32_t)(*mine - theirs);
	room = min_size(room, rings->bytes / SHARES);
	for (unsigned int i = 0; i < npieces && moved < room; i++) {
		size_t bytes = min_size(pieces[i].iov_len, room - moved);

		copy(ring, rings->bytes, *mine + moved, pieces[i].iov_base, bytes, receives);
		moved += bytes;
	}
	if (!moved)
		return 0;
	/* Publishes the bytes, or ends their reading. Pairs with the peer's acquire above. */
	smp_store_release(mine, *mine + moved);
	/* Orders that before the flag. Pairs with the barrier in cc_stall(). */
	smp_mb();
	if (READ_ONCE(*wanted) && xchg(wanted, false))
		cc_stir(transport, peer);
	return moved;
}
