// SPDX-License-Identifier: MIT
/*
 * A host's addresses differ in few bytes, so dozens fit where there is room for a handful. A count
 * comes first. Each address is then a byte that says how many bytes it shares with the one before,
 * at its start (the high four bits) and at its end, followed by the bytes in between.
 */
#include <string.h>

#include "transport/address.h"

#define ADDRESS_BYTES sizeof(struct in6_addr)

/* What precedes the first address: IPv4's 0.0.0.0. */
static const struct in6_addr origin = { .s6_addr = { [10] = 0xff, 0xff } };

size_t cc_pack_addresses(const struct cc_addresses *addresses, uint8_t *packed, size_t room)
{
	const uint8_t *last = origin.s6_addr;
	size_t used = 1;

	for (packed[0] = 0; packed[0] < addresses->count; packed[0]++) {
		const uint8_t *next = addresses->list[packed[0]].s6_addr;
		size_t start = 0, end = ADDRESS_BYTES;

		while (start + 1 < end && next[start] == last[start])
			start++;
		while (start + 1 < end && next[end - 1] == last[end - 1])
			end--;
		if (used + 1 + end - start > room)
			break;
		packed[used++] = start << 4 | (ADDRESS_BYTES - end);
		memcpy(packed + used, next + start, end - start);
		used += end - start;
		last = next;
	}
	return used;
}

bool cc_unpack_addresses(struct cc_addresses *addresses, const uint8_t *packed, size_t size)
{
	struct in6_addr address = origin;
	size_t used = 1;

	if (!size || !packed[0] || packed[0] > CC_MAX_ADDRESSES)
		return false;
	for (addresses->count = 0; addresses->count < packed[0]; addresses->count++) {
		size_t start, end;

		if (used == size)
			return false;
		start = packed[used] >> 4;
		end = ADDRESS_BYTES - (packed[used++] & 0xf);
		if (start >= end || end - start > size - used)
			return false;
		memcpy(address.s6_addr + start, packed + used, end - start);
		used += end - start;
		addresses->list[addresses->count] = address;
	}
	return true;
}
