// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "plan/check_memory.h"

/* The first extent that ends after @at. */
static unsigned int find(const struct cc_memory *memory, uint32_t at)
{
	unsigned int low = 0, high = memory->count;

	/* Memory is mostly filled from its start. */
	if (high && memory->extents[high - 1].at <= at)
		low = high - 1;
	while (low < high) {
		unsigned int middle = (low + high) / 2;

		if (memory->extents[middle].at + memory->extents[middle].length <= at)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The whole items of @extent from @first to before @end. */
static __always_inline struct cc_extent clip(struct cc_extent extent, uint32_t first, uint32_t end)
{
	uint32_t size = 1U << extent.stride;
	uint32_t skipped = first > extent.at ? (first - extent.at + size - 1) >> extent.stride : 0;

	end = min_size(end, extent.at + extent.length);
	extent.at += skipped * size;
	extent.item += skipped;
	extent.length = end > extent.at ? (end - extent.at) & ~(size - 1) : 0;
	return extent;
}

struct cc_extent cc_memory_read(const struct cc_memory *memory, uint32_t at, uint32_t length)
{
	unsigned int index = find(memory, at);
	struct cc_extent extent = {};

	if (index < memory->count)
		extent = clip(memory->extents[index], at, at + length);
	return extent.at == at ? extent : (struct cc_extent){};
}

/* Whether the two could be parts of one extent. */
static bool are_alike(const struct cc_extent *a, const struct cc_extent *b)
{
	return a->hash == b->hash && a->width == b->width && a->stride == b->stride &&
	       a->folded == b->folded && a->final == b->final &&
	       a->at - ((uint32_t)a->item << a->stride) == b->at - ((uint32_t)b->item << b->stride);
}

bool cc_memory_agrees(const struct cc_memory *memory, struct cc_extent extent)
{
	for (unsigned int i = find(memory, extent.at);
	     i < memory->count && memory->extents[i].at < extent.at + extent.length; i++)
		if (!are_alike(&memory->extents[i], &extent))
			return false;
	return true;
}

/* Adds a piece after the others, as part of the last one if it can be. Returns their number. */
static __always_inline unsigned int append(struct cc_extent *pieces, unsigned int count,
					   struct cc_extent piece)
{
	if (count && pieces[count - 1].at + pieces[count - 1].length == piece.at &&
	    are_alike(&pieces[count - 1], &piece))
		pieces[count - 1].length += piece.length;
	else if (piece.length)
		pieces[count++] = piece;
	return count;
}

int cc_memory_write(struct cc_memory *memory, struct cc_extent extent)
{
	uint32_t end = extent.at + extent.length;
	/* Neighbours that only touch it are rewritten too, so that they can join it. */
	unsigned int first = find(memory, extent.at - !!extent.at), last = first, count = 0;
	struct cc_extent pieces[3];

	while (last < memory->count && memory->extents[last].at <= end)
		last++;
	if (last > first)
		count = append(pieces, count, clip(memory->extents[first], 0, extent.at));
	count = append(pieces, count, extent);
	if (last > first)
		count = append(pieces, count, clip(memory->extents[last - 1], end, UINT32_MAX));
	if (memory->count + count - (last - first) > memory->room) {
		unsigned int room = 2 * memory->room + count;
		struct cc_extent *extents = reallocarray(memory->extents, room, sizeof(extent));

		if (!extents)
			return -ENOMEM;
		memory->extents = extents;
		memory->room = room;
	}
	memmove(memory->extents + first + count, memory->extents + last,
		(memory->count - last) * sizeof(extent));
	memcpy(memory->extents + first, pieces, count * sizeof(extent));
	memory->count += count - (last - first);
	return 0;
}

void cc_memory_free(struct cc_memory *memory)
{
	free(memory->extents);
	*memory = (struct cc_memory){};
}
