// SPDX-License-Identifier: MIT
/*
 * A host's addresses differ in few bytes, so dozens fit where there is room for a handful. A count
 * comes first. Each address is then a byte that says how many bytes it shares with the one before,
 * at its start (the high four bits) and at its end, followed by the bytes in between. Addresses
 * are often numbered in sequence, so one more value of that byte repeats the last step.
 */
#include <string.h>

#include "channel/tcp/address.h"

#define ADDRESS_BYTES sizeof(struct in6_addr)
/* It would share more bytes than there are. */
#define SAME_STEP 0xff

/* What precedes the first address: IPv4's 0.0.0.0. */
static const struct in6_addr origin = { .s6_addr = { [10] = 0xff, 0xff } };

/* The two addresses that came last. */
struct history {
	struct in6_addr before;
	struct in6_addr last;
};

static struct in6_addr step_again(const struct history *history)
{
	struct in6_addr next;

	for (size_t i = 0; i < ADDRESS_BYTES; i++)
		next.s6_addr[i] = 2 * history->last.s6_addr[i] - history->before.s6_addr[i];
	return next;
}

static size_t pack_one(const struct history *history, const struct in6_addr *address,
		       uint8_t code[1 + ADDRESS_BYTES])
{
	const uint8_t *last = history->last.s6_addr, *next = address->s6_addr;
	struct in6_addr expected = step_again(history);
	size_t start = 0, end = ADDRESS_BYTES;

	code[0] = SAME_STEP;
	if (IN6_ARE_ADDR_EQUAL(address, &expected))
		return 1;
	while (start + 1 < end && next[start] == last[start])
		start++;
	while (start + 1 < end && next[end - 1] == last[end - 1])
		end--;
	code[0] = start << 4 | (ADDRESS_BYTES - end);
	memcpy(code + 1, next + start, end - start);
	return 1 + end - start;
}

size_t cc_pack_addresses(const struct cc_addresses *addresses, uint8_t *packed, size_t room)
{
	struct history history = { origin, origin };
	size_t used = 1;

	for (packed[0] = 0; packed[0] < addresses->count; packed[0]++) {
		const struct in6_addr *next = &addresses->list[packed[0]];
		uint8_t code[1 + ADDRESS_BYTES];
		size_t size = pack_one(&history, next, code);

		if (size > room - used)
			break;
		memcpy(packed + used, code, size);
		used += size;
		history = (struct history){ history.last, *next };
	}
	return used;
}

/* Returns how many of the @size bytes it has read, or 0 if they are malformed. */
static size_t unpack_one(const struct history *history, struct in6_addr *address,
			 const uint8_t *code, size_t size)
{
	size_t start = code[0] >> 4, end = ADDRESS_BYTES - (code[0] & 0xf);

	if (code[0] == SAME_STEP) {
		*address = step_again(history);
		return 1;
	}
	if (start >= end || end - start >= size)
		return 0;
	*address = history->last;
	memcpy(address->s6_addr + start, code + 1, end - start);
	return 1 + end - start;
}

bool cc_unpack_addresses(struct cc_addresses *addresses, const uint8_t *packed, size_t size)
{
	struct history history = { origin, origin };
	size_t used = 1;

	if (!size || !packed[0] || packed[0] > CC_MAX_ADDRESSES)
		return false;
	for (addresses->count = 0; addresses->count < packed[0]; addresses->count++) {
		struct in6_addr *next = &addresses->list[addresses->count];
		size_t read = used < size ? unpack_one(&history, next, packed + used, size - used) :
					    0;

		if (!read)
			return false;
		used += read;
		history = (struct history){ history.last, *next };
	}
	return true;
}
