// SPDX-License-Identifier: MIT
/*
 * Buffers that were never registered. The whole pages of one that comes back are pinned, and lent to
 * peers to read. Pinning and mapping cost several staged calls, so nothing is pinned at first sight,
 * memory that keeps changing is tried ever more rarely, and only idle entries make room for others.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "transport/kmod.h"

#define MAX_ENTRIES 64
/* Of peers' loans, for a communicator. A process has about 65000 in all. */
#define MAX_MAPPINGS 4096
#define LEAST_PAGES 4
/* These count large calls. */
#define IDLE_AFTER 256
#define PAID_OFF_AFTER 8
#define LONGEST_PENALTY 1024
#define REST_AFTER_FAILURE 256

struct entry {
	struct cc_span span; /* whole pages; empty if the entry is free */
	uint64_t handle; /* 0: seen, but not pinned */
	const uint8_t *mark;
	uint64_t last_use;
	unsigned int uses; /* since it was pinned */
	unsigned int penalty;
	unsigned int sightings_left; /* before it is pinned */
};

struct borrowed {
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
	struct borrowed borrowed[]; /* [rank][slot] */
};

/* Under the process lock. A forked child, by its new token, starts from nothing. */
static size_t process_bytes;
static uint64_t counted_process;

static unsigned int count_entries(unsigned int nranks)
{
	return min_size(MAX_ENTRIES, MAX_MAPPINGS / nranks);
}

/* Half of the limit is left for windows, and for RDMA. */
size_t cc_kmod_cache_budget(const struct collcomm_query *offer, size_t most)
{
	return min_size(most, offer->out_pin_limit / 2);
}

size_t cc_kmod_cache_bytes(unsigned int nranks)
{
	return sizeof(struct cc_kmod_cache) +
	       (size_t)nranks * count_entries(nranks) * sizeof(struct borrowed);
}

struct cc_kmod_cache *cc_kmod_cache_create(unsigned int nranks, size_t budget)
{
	struct cc_kmod_cache *cache = calloc(1, cc_kmod_cache_bytes(nranks));

	if (cache) {
		cache->budget = budget;
		cache->nentries = count_entries(nranks);
	}
	return cache;
}

static bool charge(const struct cc_kmod_cache *cache, size_t bytes)
{
	bool fits;

	cc_process_lock();
	if (counted_process != cc_process_token)
		process_bytes = 0;
	counted_process = cc_process_token;
	fits = cc_fits(process_bytes, bytes, cache->budget);
	process_bytes += fits ? bytes : 0;
	cc_process_unlock();
	return fits;
}

static void uncharge(size_t bytes)
{
	cc_process_lock();
	process_bytes -= bytes;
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
	uncharge(entry->span.size);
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
	if (entry->handle && READ_ONCE(*entry->mark) &&
	    !cc_kmod_verify(transport->kmod, entry->handle))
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

static bool make_room(struct cc_transport *transport, struct cc_span span)
{
	struct cc_kmod_cache *cache = transport->kmod->cache;
	struct entry *entry, *end = cache->entries + cache->nentries;

	if (span.size > cache->budget)
		return false;
	for (entry = cache->entries; entry < end; entry++) {
		if (entry->last_use != cache->clock && contains(span, entry->span))
			unpin(transport, entry);
		unpin_if_stale(transport, entry);
	}
	for (entry = cache->entries; !charge(cache, span.size); entry++) {
		while (entry < end && !(entry->handle && is_idle(cache, entry)))
			entry++;
		if (entry == end)
			return false;
		unpin(transport, entry);
	}
	return true;
}

static void pin(struct cc_transport *transport, struct entry *entry)
{
	entry->uses = 0;
	entry->sightings_left = PAID_OFF_AFTER;
	if (make_room(transport, entry->span) &&
	    cc_kmod_pin(transport, entry->span, COLLCOMM_RIGHT_MAP_READ, &entry->handle,
			&entry->mark)) {
		uncharge(entry->span.size);
		penalize(entry);
	}
}

/* Remembers a first sighting, in place of the oldest entry that may go. */
static void note(struct cc_transport *transport, struct cc_span span)
{
	struct cc_kmod_cache *cache = transport->kmod->cache;
	struct entry *oldest = NULL;

	for (struct entry *entry = cache->entries; entry < cache->entries + cache->nentries;
	     entry++)
		if ((!entry->handle || is_idle(cache, entry)) &&
		    (!oldest || entry->last_use < oldest->last_use))
			oldest = entry;
	if (!oldest)
		return;
	unpin(transport, oldest);
	*oldest =
		(struct entry){ span, .last_use = cache->clock, .penalty = 1, .sightings_left = 1 };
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
	seen->last_use = cache->clock;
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

void cc_kmod_lend(struct cc_transport *transport, const struct cc_span spans[2],
		  struct cc_loan loans[2])
{
	struct cc_kmod_cache *cache = transport->kmod->cache;

	/* One a call, so that memory that was freed does not stay pinned. */
	unpin_if_stale(transport, &cache->entries[++cache->clock % cache->nentries]);
	for (int i = 0; cache->clock >= cache->rests_until && i < 2; i++) {
		struct cc_span pages = whole_pages(spans[i]);
		struct entry *entry = pages.size ? sight(transport, pages) : NULL;

		if (!entry)
			continue;
		entry->last_use = cache->clock;
		entry->uses += entry->uses < PAID_OFF_AFTER;
		loans[i] = (struct cc_loan){ entry->handle, (uintptr_t)entry->span.start,
					     entry->span.size, entry - cache->entries };
	}
	/* Another thread may have unmapped some other part of it since. */
	if (cache->entries[loans[0].slot].handle != loans[0].handle)
		loans[0].handle = 0;
}

static void give_back(struct borrowed *borrowed)
{
	if (borrowed->mapped_bytes)
		munmap(borrowed->start, borrowed->mapped_bytes);
	*borrowed = (struct borrowed){};
}

char *cc_kmod_borrow(struct cc_transport *transport, unsigned int rank, const struct cc_loan *loan,
		     bool *is_new)
{
	struct cc_kmod_cache *cache = transport->kmod->cache;
	size_t slot = loan->slot % cache->nentries;
	struct borrowed *borrowed = &cache->borrowed[(size_t)rank * cache->nentries + slot];

	if (likely(borrowed->handle == loan->handle))
		return borrowed->start;
	*is_new = true;
	give_back(borrowed);
	borrowed->handle = loan->handle;
	if (rank == transport->rank) {
		borrowed->start = (char *)cache->entries[slot].span.start;
	} else {
		borrowed->start = cc_kmod_map(transport->kmod, loan->handle, loan->size, false);
		borrowed->mapped_bytes = borrowed->start ? loan->size : 0;
	}
	return borrowed->start;
}

void cc_kmod_forget_loans(struct cc_transport *transport)
{
	struct cc_kmod_cache *cache = transport->kmod->cache;

	for (size_t i = 0; i < (size_t)transport->nranks * cache->nentries; i++)
		give_back(&cache->borrowed[i]);
	cache->rests_until = cache->clock + REST_AFTER_FAILURE;
}
