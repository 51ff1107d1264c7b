// SPDX-License-Identifier: MIT
#include "base/clock.h"
#include "comm/handover.h"

/* A wrong guess lasts for one piece. */
#define PIECE_BYTES (128 * CC_KIB)
/* The pieces that are streamed before the caches get another try. */
#define SHORTEST_SPELL 4
#define LONGEST_SPELL 512
#define UNTIMED_PIECES 7
/* As fast as any core streams, in picoseconds a byte. */
#define LEAST_STREAMED_PS 20
/* The reader then loads from memory, which takes twice as long as the stores, after a delay. */
#define STREAMED_TRIP_FACTOR 3
#define STREAMED_TRIP_NS 700

static void stream(const struct cc_comm *comm, struct cc_handover *handover, char *to,
		   const char *from, size_t bytes)
{
	uint64_t start = --handover->to_stream % SHORTEST_SPELL ? 0 : cc_now();
	size_t known = max_size(handover->streamed_ps, LEAST_STREAMED_PS);

	cc_copy_bulk(comm, to, from, bytes, CC_STREAMED);
	/* It rises slowly, so that one interruption does not rule streaming out. */
	if (start)
		handover->streamed_ps =
			min_size(min_size((cc_now() - start) * 1000 / bytes, known + known / 4),
				 UINT16_MAX);
}

static void try_caches(struct cc_handover *handover, char *to, const char *from, size_t bytes)
{
	size_t streamed_ns = max_size(handover->streamed_ps, LEAST_STREAMED_PS) * bytes / 1000;
	uint64_t start = cc_now();

	memcpy(to, from, bytes);
	if (cc_now() - start <= STREAMED_TRIP_FACTOR * streamed_ns + STREAMED_TRIP_NS) {
		handover->spell = 0;
		handover->untimed = UNTIMED_PIECES;
		return;
	}
	handover->spell = min_size(4 * handover->spell ?: SHORTEST_SPELL, LONGEST_SPELL);
	handover->to_stream = handover->spell;
}

void cc_hand_over_timed(const struct cc_comm *comm, struct cc_handover *handover, char *to,
			const char *from, size_t bytes)
{
	for (size_t done = 0, piece; done < bytes; done += piece) {
		piece = bytes - done < 2 * PIECE_BYTES ? bytes - done : PIECE_BYTES;
		if (handover->to_stream) {
			stream(comm, handover, to + done, from + done, piece);
		} else if (handover->untimed) {
			handover->untimed--;
			memcpy(to + done, from + done, piece);
		} else {
			try_caches(handover, to + done, from + done, piece);
		}
	}
}
