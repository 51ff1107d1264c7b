/* SPDX-License-Identifier: MIT */
/*
 * The collectives' channel between the ranks of a host. A message is a header, and with it either a
 * little data or a staging slot, which the receiver then holds. A cache line crosses between cores
 * once for each use, not twice, if the rank that has just read it is the next to write it. So a
 * pair's two headers change hands at each exchange too. selftests/models/slots.pml models this.
 */
#ifndef CC_CHANNEL_SHM_SLOTS_H
#define CC_CHANNEL_SHM_SLOTS_H

#include "channel/status_page.h"
#include "plan/slicing.h"

#define CC_INLINE_BYTES 32
/* Each rank has room for what all its peers may read in a call: its buffers' places, and scales. */
#define CC_PLACEMENT_BYTES ((size_t)4 * CC_LINE)
#define CC_NOTICE_BYTES (65 * CC_KIB)

struct cc_header {
	struct cc_signature signature;
	uint32_t stamp; /* a doorbell */
	uint32_t slot; /* its offset in the shared memory */
	char data[CC_INLINE_BYTES];
} __aligned(CC_APART);

/* A rank's or a group's, which all ranks of the host may read: see collective/cells.c. */
struct cc_cell {
	struct cc_header header; /* its slot is the rank that wrote it */
	uint32_t arrivals __aligned(CC_APART);
};

/* This rank's end of the channel to one peer, in one plane. */
struct cc_slot_pair {
	struct cc_header *out; /* for the next message each way */
	struct cc_header *in;
	uint32_t posted;
	uint32_t seen;
	char *given; /* the last slot */
	char *expected; /* the one before, which the peer will probably send next */
};

struct cc_slot_plane {
	struct cc_slot_pair *pairs; /* by the peer's place on the host */
	struct cc_cell *cells; /* two for each rank */
	char *cell_data; /* for each, if it does not fit the header */
	uint32_t releases;
	char *held[CC_MAX_SLOTS];
	char inlined[CC_MAX_SLOTS][CC_INLINE_BYTES] __aligned(CC_LINE); /* in their stead */
};

/* Keeps the slots that one fold reads out of each other's cache sets. */
#define CC_SLOT_SKEW 256
#define CC_CELL_STRIDE (CC_USUAL_MESSAGE + CC_SLOT_SKEW)

struct cc_slots {
	char *base;
	char *placements;
	char *notices;
	struct cc_slot_plane planes[CC_MAX_PLANES];
};

/* The zeroed memory that @nlocal ranks share. Its pages are first touched by those who use them. */
size_t cc_slots_bytes(unsigned int nlocal);
/* @pairs has room for @nlocal in each plane. */
void cc_slots_attach(struct cc_slots *slots, char *base, struct cc_slot_pair *pairs,
		     unsigned int place, unsigned int nlocal, uint32_t origin);

static inline void *cc_placement_at(const struct cc_slots *slots, size_t place)
{
	return slots->placements + place * CC_PLACEMENT_BYTES;
}

static inline void *cc_notice_at(const struct cc_slots *slots, size_t place, unsigned int which)
{
	return slots->notices + (2 * place + which) * CC_NOTICE_BYTES;
}

/* It is never 0, which is what a header holds at first. */
static __always_inline uint32_t cc_stamp(uint32_t count)
{
	return count << 1 | 1;
}

/* A pair's two headers are aligned together. */
static __always_inline struct cc_header *cc_other_header(const struct cc_header *header)
{
	return (struct cc_header *)cc_displace(NULL, (uintptr_t)header ^ sizeof(*header));
}

static __always_inline void cc_give_slot(const struct cc_slots *slots, struct cc_slot_pair *pair,
					 char *slot)
{
	pair->out->slot = slot - slots->base;
	pair->expected = pair->given;
	pair->given = slot;
}

/* After the data or the slot. The peer keeps fetching this line, so it is written in one burst. */
static __always_inline void cc_post(struct cc_slot_pair *pair, const struct cc_signature *call)
{
	struct cc_header *header = pair->out;

	cc_record_call(&header->signature, call);
	/* Publishes this rank's writes, and ends its reads. Pairs with the acquire in cc_poll(). */
	smp_store_release(&header->stamp, cc_stamp(++pair->posted));
	pair->out = cc_other_header(header);
}

/* Returns whether the next message has come. If not, *@seen is what its doorbell holds. */
static __always_inline bool cc_poll(const struct cc_slot_pair *pair, uint32_t *seen)
{
	/* Pairs with the release in cc_post(). */
	*seen = smp_load_acquire(&pair->in->stamp);
	return *seen == cc_stamp(pair->seen + 1);
}

/* The header stays readable until this rank begins another exchange with the peer. */
static __always_inline const struct cc_header *cc_take(struct cc_slot_pair *pair)
{
	const struct cc_header *header = pair->in;

	pair->in = cc_other_header(header);
	pair->seen++;
	return header;
}

#endif
