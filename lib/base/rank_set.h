/* SPDX-License-Identifier: MIT */
#ifndef CC_BASE_RANK_SET_H
#define CC_BASE_RANK_SET_H

#include "base/barrier.h"
#include "base/util.h"

/* One thread at a time adds to it, and any may look. */
struct cc_rank_set {
	uint64_t words[CC_MAX_RANKS / 64];
};

static __always_inline bool cc_set_has(const struct cc_rank_set *set, unsigned int rank)
{
	/* Pairs with the releases below. */
	return smp_load_acquire(&set->words[rank / 64]) >> rank % 64 & 1;
}

static inline void cc_set_add(struct cc_rank_set *set, unsigned int rank)
{
	/* Pairs with the acquire in cc_set_has(). */
	smp_store_release(&set->words[rank / 64], set->words[rank / 64] | 1ULL << rank % 64);
}

/* Returns whether it grew. */
static inline bool cc_set_merge(struct cc_rank_set *set, const struct cc_rank_set *more)
{
	bool grew = false;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++) {
		grew |= more->words[i] & ~set->words[i];
		/* Pairs with the acquire in cc_set_has(). */
		smp_store_release(&set->words[i], set->words[i] | more->words[i]);
	}
	return grew;
}

static inline unsigned int cc_set_count(const struct cc_rank_set *set)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		count += __builtin_popcountll(set->words[i]);
	return count;
}

#endif
