// SPDX-License-Identifier: MIT
/*
 * Buffers that were never registered. The whole pages of one that comes back are pinned, and shown
 * to peers to read. Pinning and mapping cost several staged calls, so nothing is pinned at first
 * sight, memory that keeps changing is tried ever more rarely, and only idle entries make room for
 * others. Peers can read an entry between calls too, even after free(), so the cache is off unless
 * the user gives it a budget.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "channel/kmod/kmod_cache.h"

#define RIGHTS (COLLCOMM_RIGHT_MAP_READ | COLLCOMM_RIGHT_COPY_FROM)
#define MAX_ENTRIES 64
/* Of peers' entries, for a rank and for a process, which may have about 65000 mappings in all. */
#define RANK_MAPPINGS 4096
#define PROCESS_MAPPINGS 16384
#define LEAST_PAGES 4
/* These count large calls. */
#define IDLE_AFTER 256
#define UNPIN_AFTER 1024
#define PAID_OFF_AFTER 8
#define LONGEST_PENALTY 1024
#define REST_AFTER_FAILURE 256

struct entry {
	struct cc_span span; /* whole pages; empty if the entry is free */
	uint64_t handle; /* 0: seen, but not pinned */
	uint32_t mark;
	uint64_t last_sight;
	uint64_t last_use; /* when it was pinned, or last served a call */
	unsigned int uses;
	unsigned int penalty;
	unsigned int sightings_left; /* before it is pinned */
};

struct peer_entry {
	uint64_t handle;
	char *start;
	size_t mapped_bytes;
};

struct cc_kmod_cache {
	size_t budget; /* for all of the process's caches */
	uint64_t clock;
	uint64_t rests_until;
	unsigned int nentries;
	struct entry entries[MAX_ENTRIES];
	struct peer_entry peer_entries[]; /* [place][slot] */
};

/* What all of the process's caches hold. Under the process lock. */
static struct totals {
	uint64_t process; /* a forked child, by its new token, starts from nothing */
	size_t bytes;
	size_t mappings;
} totals;

static unsigned int count_entries(unsigned int nlocal)
{
	return min_size(MAX_ENTRIES, RANK_MAPPINGS / nlocal);
}

/* Half of the limit is left for windows, and for RDMA. */
size_t cc_kmod_cache_budget(const struct collcomm_query *offer, size_t most)
{
	return min_size(most, offer->out_pin_limit / 2);
}

size_t cc_kmod_cache_bytes(unsigned int nlocal)
{
	return sizeof(struct cc_kmod_cache) +
	       (size_t)nlocal * count_entries(nlocal) * sizeof(struct peer_entry);
}

struct cc_kmod_cache *cc_kmod_cache_create(unsigned int nlocal, size_t budget)
{
	struct cc_kmod_cache *cache = calloc(1, cc_kmod_cache_bytes(nlocal));

	if (cache) {
		cache->budget = budget;
		cache->nentries = count_entries(nlocal);
	}
	return cache;
}

/* Adds @amount to one of the totals, unless that would pass @limit. */
static bool charge(size_t *total, size_t amount, size_t limit)
{
	bool fits;

	cc_process_lock();
	if (totals.process != cc_process_token)
		totals = (struct totals){ .process = cc_process_token };
	fits = cc_fits(*total, amount, limit);
	*total += fits ? amount : 0;
	cc_process_unlock();
	return fits;
}

static void uncharge(size_t *total, size_t amount)
{
	cc_process_lock();
	*total -= amount;
	cc_process_unlock();
}

static void penalize(struct entry *entry)
{
	entry->penalty = min_size(4 * (size_t)entry->penalty, LONGEST_PENALTY);
	entry->sightings_left = entry->penalty;
}

static void unpin(struct cc_transport *transport, struct entry *entry)
{
	if (!entry->handle)
		return;
	cc_kmod_unpin(transport, entry->span, entry->handle);
	uncharge(&totals.bytes, entry->span.size);
	entry->handle = 0;
	if (entry->uses < PAID_OFF_AFTER) {
		penalize(entry);
	} else {
		entry->penalty = 1;
		entry->sightings_left = 2;
	}
}

void cc_kmod_cache_flush(struct cc_transport *transport)
{
	for (unsigned int i = 0; i < transport->kmod->cache->nentries; i++)
		unpin(transport, &transport->kmod->cache->entries[i]);
}

static void unpin_if_stale(struct cc_transport *transport, struct entry *entry)
{
	if (entry->handle && READ_ONCE(*cc_kmod_mark(transport, transport->rank, entry->mark)) &&
	    !cc_kmod_verify(transport, entry->handle))
		unpin(transport, entry);
}

static bool contains(struct cc_span outer, struct cc_span inner)
{
	return cc_fits((uintptr_t)inner.start - (uintptr_t)outer.start, inner.size, outer.size);
}

static bool is_idle(const struct cc_kmod_cache *cache, const struct entry *entry)
{
	return cache->clock - entry->last_use > IDLE_AFTER;
}

static bool may_give_way(const struct cc_kmod_cache *cache, const struct entry *entry,
			 struct cc_span to)
{
	return entry->handle && entry->last_sight != cache->clock &&
	       (contains(to, entry->span) || is_idle(cache, entry));
}

/* Charges for @span. Entries give way only if that makes it fit. */
static bool make_room(struct cc_transport *transport, struct cc_span span)
{
	struct cc_kmod_cache *cache = transport->kmod->cache;
	struct entry *entry, *end = cache->entries + cache->nentries;
	size_t reclaimable = 0;

	for (entry = cache->entries; entry < end; entry++) {
		unpin_if_stale(transport, entry);
		if (may_give_way(cache, entry, span))
			reclaimable += entry->span.size;
	}
	if (charge(&totals.bytes, span.size, cache->budget))
		return true;
	if (!charge(&totals.bytes, span.size, cache->budget + reclaimable))
		return false;
	for (entry = cache->entries; entry < end; entry++)
		if (may_give_way(cache, entry, span))
			unpin(transport, entry);
	return true;
}

static void pin(struct cc_transport *transport, struct entry *entry)
{
	entry->uses = 0;
	entry->last_use = transport->kmod->cache->clock;
	entry->sightings_left = PAID_OFF_AFTER;
	if (make_room(transport, entry->span) &&
	    cc_kmod_pin(transport, entry->span, RIGHTS, &entry->handle, &entry->mark)) {
		uncharge(&totals.bytes, entry->span.size);
		penalize(entry);
	}
}

/*
 * Remembers a first sighting. In a full table it replaces an entry at random: the oldest would, in
 * a long cycle of buffers, always be the one that comes next.
 */
static void note(struct cc_transport *transport, struct cc_span span)
{
	struct cc_kmod_cache *cache = transport->kmod->cache;
	size_t first = (cache->clock ^ (uintptr_t)span.start) * 0x9e3779b97f4a7c15 >> 40;
	struct entry *place = NULL;

	for (size_t i = 0; i < cache->nentries; i++) {
		struct entry *entry = &cache->entries[(first + i) % cache->nentries];

		if (!entry->span.size || (!place && entry->last_sight != cache->clock &&
					  (!entry->handle || is_idle(cache, entry))))
			place = entry;
	}
	if (!place)
		return;
	unpin(transport, place);
	*place = (struct entry){ span, .last_sight = cache->clock, .penalty = 1,
				 .sightings_left = 1 };
}

/* The entry that has the pages pinned, or NULL. */
static struct entry *sight(struct cc_transport *transport, struct cc_span span)
{
	struct cc_kmod_cache *cache = transport->kmod->cache;
	struct entry *entry, *seen = NULL;

	for (entry = cache->entries; entry < cache->entries + cache->nentries; entry++) {
		if (entry->handle && contains(entry->span, span)) {
			unpin_if_stale(transport, entry);
			if (entry->handle)
				return entry;
		}
		if (!entry->handle && entry->span.start == span.start)
			seen = entry;
	}
	if (!seen) {
		note(transport, span);
		return NULL;
	}
	seen->span = span;
	seen->last_sight = cache->clock;
	if (!--seen->sightings_left)
		pin(transport, seen);
	return seen->handle ? seen : NULL;
}

static struct cc_span whole_pages(struct cc_span span)
{
	size_t page = getpagesize(), lead = -(uintptr_t)span.start % page;

	if (span.size < lead + LEAST_PAGES * page)
		return (struct cc_span){};
	return (struct cc_span){ span.start + lead, (span.size - lead) / page * page };
}

void cc_kmod_cache_register(struct cc_transport *transport, const struct cc_span spans[2],
			    struct cc_registration cached[2])
{
	struct cc_kmod_cache *cache = transport->kmod->cache;
	struct entry *swept = &cache->entries[++cache->clock % cache->nentries];
	struct cc_span pages[2] = { whole_pages(spans[0]), whole_pages(spans[1]) };

	/* One a call, so that memory that was freed does not stay pinned. */
	if (cache->clock - swept->last_use > UNPIN_AFTER)
		unpin(transport, swept);
	unpin_if_stale(transport, swept);
	/* One buffer's entry is no use without the other's. */
	if (cache->clock < cache->rests_until || pages[0].size + pages[1].size > cache->budget)
		return;
	for (int i = 0; i < 2; i++) {
		struct entry *entry = pages[i].size ? sight(transport, pages[i]) : NULL;

		if (!entry)
			continue;
		entry->last_sight = cache->clock;
		cached[i] = (struct cc_registration){ entry->handle, (uintptr_t)entry->span.start,
						      entry->span.size, entry - cache->entries };
	}
	/* Another thread may have unmapped some other part of it since. */
	if (cache->entries[cached[0].slot].handle != cached[0].handle)
		cached[0].handle = 0;
}

static void unmap_entry(struct peer_entry *seen)
{
	if (seen->mapped_bytes) {
		munmap(seen->start, seen->mapped_bytes);
		uncharge(&totals.mappings, 1);
	}
	*seen = (struct peer_entry){};
}

char *cc_kmod_cache_map(struct cc_transport *transport, unsigned int rank,
			const struct cc_registration *cached, bool *is_new)
{
	struct cc_kmod_cache *cache = transport->kmod->cache;
	size_t slot = cached->slot % cache->nentries;
	struct peer_entry *seen =
		&cache->peer_entries[(size_t)transport->places[rank] * cache->nentries + slot];

	/* Only now is it known that all ranks can use it. */
	if (rank == transport->rank) {
		cache->entries[slot].last_use = cache->clock;
		cache->entries[slot].uses += cache->entries[slot].uses < PAID_OFF_AFTER;
	}
	if (likely(seen->handle == cached->handle))
		return seen->start;
	*is_new = true;
	unmap_entry(seen);
	seen->handle = cached->handle;
	if (rank == transport->rank) {
		seen->start = (char *)cache->entries[slot].span.start;
	} else if (charge(&totals.mappings, 1, PROCESS_MAPPINGS)) {
		seen->start = cc_kmod_map(transport->kmod, cached->handle, cached->size, false);
		if (seen->start)
			seen->mapped_bytes = cached->size;
		else
			uncharge(&totals.mappings, 1);
	}
	return seen->start;
}

void cc_kmod_cache_forget(struct cc_transport *transport)
{
	struct cc_kmod_cache *cache = transport->kmod->cache;

	for (size_t i = 0; i < (size_t)transport->nlocal * cache->nentries; i++)
		if (cache->peer_entries[i].handle)
			unmap_entry(&cache->peer_entries[i]);
	cache->rests_until = cache->clock + REST_AFTER_FAILURE;
}
