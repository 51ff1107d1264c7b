// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "plan/check_memory.h"

/* The first extent that ends after @at. */
static unsigned int find(const struct cc_memory *memory, uint32_t at)
{
	unsigned int low = 0, high = memory->count;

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
static struct cc_extent clip(struct cc_extent extent, uint32_t first, uint32_t end)
{
	uint32_t size = 1U << extent.stride;
	uint32_t skipped = first > extent.at ? div_round_up(first - extent.at, size) : 0;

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

int cc_memory_write(struct cc_memory *memory, struct cc_extent extent)
{
	uint32_t end = extent.at + extent.length;
	unsigned int first = find(memory, extent.at), last = first, count = 0;
	struct cc_extent pieces[3];

	while (last < memory->count && memory->extents[last].at < end)
		last++;
	if (last > first) {
		pieces[count] = clip(memory->extents[first], 0, extent.at);
		count += !!pieces[count].length;
	}
	pieces[count++] = extent;
	if (last > first) {
		pieces[count] = clip(memory->extents[last - 1], end, UINT32_MAX);
		count += !!pieces[count].length;
	}
	if (memory->count + count > memory->room) {
		unsigned int room = 2 * memory->room + ARRAY_SIZE(pieces);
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
