/* SPDX-License-Identifier: MIT */
/* The checker's memory: stretches of symbolic data, so that a block for each rank costs no more. */
#ifndef CC_PLAN_CHECK_MEMORY_H
#define CC_PLAN_CHECK_MEMORY_H

#include "base/util.h"

/* Consecutive items that were all made in the same way. */
struct cc_extent {
	uint64_t hash; /* of the inputs and the order of their folds: equal hashes are equal bits */
	uint32_t at; /* in items of a buffer, and otherwise in units */
	uint32_t length;
	uint16_t item; /* the first, as it was numbered in the inputs */
	uint8_t width;
	uint8_t stride; /* log2 of an item's length here */
	bool folded;
	bool final;
};

/* Its extents are in order, and apart. It starts as zeros. */
struct cc_memory {
	struct cc_extent *extents;
	unsigned int count;
	unsigned int room;
};

/* What begins at @at, cut to at most @length. Its length is 0 if that is no whole item. */
struct cc_extent cc_memory_read(const struct cc_memory *memory, uint32_t at, uint32_t length);
/* Whether all that the memory holds where @extent lies is the same as @extent. */
bool cc_memory_agrees(const struct cc_memory *memory, struct cc_extent extent);
/* Returns 0 or -ENOMEM. */
int cc_memory_write(struct cc_memory *memory, struct cc_extent extent);
void cc_memory_free(struct cc_memory *memory);

#endif
