// SPDX-License-Identifier: MIT
#include "channel/shm/slots.h"

/* The largest page of any host, so that no page has slots of two ranks. */
#define RANK_ALIGN (64 * CC_KIB)

static size_t count_headers(size_t nlocal)
{
	return nlocal * (nlocal - 1) * CC_MAX_PLANES;
}

static size_t count_cells(size_t nlocal)
{
	return nlocal > CC_CHAIN_RANKS ? 2 * nlocal : 0;
}

static size_t bank_slots(unsigned int nlocal)
{
	return min_size(nlocal - 1, CC_BANK_SLOTS);
}

static size_t rank_bytes(unsigned int nlocal)
{
	return align_up(2 * bank_slots(nlocal) * CC_MAX_PLANES *
				(cc_slot_bytes(nlocal) + CC_SLOT_SKEW),
			RANK_ALIGN);
}

static size_t slots_offset(size_t nlocal)
{
	return align_up(count_headers(nlocal) * sizeof(struct cc_header) +
				CC_MAX_PLANES * count_cells(nlocal) *
					(sizeof(struct cc_cell) + CC_CELL_STRIDE) +
				nlocal * (CC_PLACEMENT_BYTES + 2 * CC_NOTICE_BYTES),
			RANK_ALIGN);
}

size_t cc_slots_bytes(unsigned int nlocal)
{
	return slots_offset(nlocal) + nlocal * rank_bytes(nlocal);
}

void cc_slots_attach(struct cc_slots *slots, char *base, struct cc_slot_pair *pairs,
		     unsigned int place, unsigned int nlocal, uint32_t origin)
{
	char *slot = base + slots_offset(nlocal) + place * rank_bytes(nlocal);
	struct cc_header *headers = (struct cc_header *)base;
	struct cc_cell *cells = (struct cc_cell *)(headers + count_headers(nlocal));
	char *cell_data = (char *)(cells + CC_MAX_PLANES * count_cells(nlocal));

	slots->base = base;
	slots->placements = cell_data + CC_MAX_PLANES * count_cells(nlocal) * CC_CELL_STRIDE;
	slots->notices = slots->placements + nlocal * CC_PLACEMENT_BYTES;
	for (size_t number = 0; number < CC_MAX_PLANES; number++) {
		struct cc_slot_plane *plane = &slots->planes[number];

		plane->pairs = pairs + number * nlocal;
		plane->cells = cells + number * count_cells(nlocal);
		plane->cell_data = cell_data + number * count_cells(nlocal) * CC_CELL_STRIDE;
		plane->releases = origin;
		for (size_t peer = 0; peer < nlocal; peer++) {
			size_t low = min_size(place, peer), high = max_size(place, peer);
			struct cc_header *two =
				headers +
				((high * (high - 1) / 2 + low) * CC_MAX_PLANES + number) * 2;

			plane->pairs[peer] = (struct cc_slot_pair){ two + (place < peer),
								    two + (place > peer),
								    origin,
								    origin,
								    base,
								    base };
		}
		for (size_t i = 0; i < 2 * bank_slots(nlocal); i++) {
			size_t bank = i / bank_slots(nlocal);

			plane->held[bank * CC_BANK_SLOTS + i % bank_slots(nlocal)] = slot;
			slot += cc_slot_bytes(nlocal) + CC_SLOT_SKEW;
		}
	}
}
