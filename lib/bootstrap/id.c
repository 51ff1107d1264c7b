// SPDX-License-Identifier: MIT
/*
 * An id is a secret, and perhaps where its root listens: "@host:port", or for a range of ports at
 * several addresses, "+port" and then "/address" for each. Addresses that are too many for that are
 * packed, and follow "/_" in the base64 alphabet for URLs.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "base/settings.h"
#include "bootstrap/id.h"
#include "bootstrap/root_address.h"
#include "bootstrap/root_ports.h"

#define PREFIX "collcomm1-"
#define PREFIX_LENGTH (sizeof(PREFIX) - 1)
#define SECRET_BYTES ((size_t)32)
#define HEAD_LENGTH (PREFIX_LENGTH + 2 * SECRET_BYTES)
#define TAIL_BYTES (sizeof(struct collcomm_id) - HEAD_LENGTH)

#define PACKED "/_"

static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/* OpenSSL's base64 would link all of libcrypto. */
static void write_packed(char *text, size_t room, const struct cc_addresses *addresses)
{
	uint8_t packed[TAIL_BYTES] = {};
	size_t size = cc_pack_addresses(addresses, packed, (room - sizeof(PACKED)) * 6 / 8);

	text = stpcpy(text, PACKED);
	for (size_t bit = 0; bit < 8 * size; bit += 6)
		*text++ =
			base64[(packed[bit / 8] << 8 | packed[bit / 8 + 1]) >> (10 - bit % 8) & 63];
	memset(text, 0, room - strlen(PACKED) - div_round_up(8 * size, 6));
}

static bool read_packed(struct cc_addresses *addresses, const char *text)
{
	uint8_t packed[TAIL_BYTES] = {};
	size_t bit = 0;

	if (text[strspn(text, base64)])
		return false;
	for (; *text; text++, bit += 6) {
		unsigned int bits = (strchr(base64, *text) - base64) << (10 - bit % 8);

		packed[bit / 8] |= bits >> 8;
		packed[bit / 8 + 1] |= bits;
	}
	return cc_unpack_addresses(addresses, packed, bit / 8);
}

static int write_here(char tail[TAIL_BYTES])
{
	struct cc_rendezvous_address here = {};
	int err = cc_root_here(&here);
	size_t start = snprintf(tail, TAIL_BYTES, "+%u", here.addresses.port), used = start;

	for (unsigned int i = 0; !err && i < here.addresses.count && used < TAIL_BYTES; i++)
		used += snprintf(tail + used, TAIL_BYTES - used, "/%s",
				 cc_address_text(&here.addresses.list[i], 0).text);
	if (used >= TAIL_BYTES)
		write_packed(tail + start, TAIL_BYTES - start, &here.addresses);
	return err;
}

static int write_address(char tail[TAIL_BYTES], const char *address)
{
	struct cc_rendezvous_address root_address;
	int err = cc_root_at_address(&root_address, address);

	if (!err &&
	    snprintf(tail, TAIL_BYTES, strchr(root_address.host, ':') ? "@[%s]:%u" : "@%s:%u",
		     root_address.host, root_address.addresses.port) >= (int)TAIL_BYTES)
		return cc_error(-EINVAL, "the address is longer than %zu bytes", TAIL_BYTES - 2);
	return err;
}

static bool is_auto(const char *address)
{
	size_t length = cc_trim(&address);

	return length == strlen("auto") && !strncasecmp(address, "auto", length);
}

int cc_id_create(struct collcomm_id *id, const char *address)
{
	struct collcomm_id made = { PREFIX };
	uint8_t secret[SECRET_BYTES];
	int err = cc_random(secret, sizeof(secret));

	if (err)
		return err;
	cc_hex(made.text + PREFIX_LENGTH, secret, sizeof(secret));
	if (address)
		err = is_auto(address) ? write_here(made.text + HEAD_LENGTH) :
					 write_address(made.text + HEAD_LENGTH, address);
	if (!err)
		*id = made;
	return err;
}

static bool read_range(struct cc_rendezvous_address *root_address, const char *tail)
{
	struct cc_addresses *addresses = &root_address->addresses;
	char copy[TAIL_BYTES], *rest = copy, *end;
	unsigned long port;

	snprintf(copy, sizeof(copy), "%s", tail);
	port = strtoul(strsep(&rest, "/"), &end, 10);
	if (*end || !port || port > UINT16_MAX - CC_PORT_RANGE || !rest)
		return false;
	addresses->port = port;
	root_address->nports = CC_PORT_RANGE;
	if (*rest == PACKED[1])
		return read_packed(addresses, rest + 1);
	while (rest)
		if (addresses->count == CC_MAX_ADDRESSES ||
		    !cc_address_parse(&addresses->list[addresses->count++], strsep(&rest, "/")))
			return false;
	return true;
}

int cc_id_read(const char *text, struct cc_rendezvous_address *root_address)
{
	size_t length = strnlen(text, sizeof(struct collcomm_id));
	bool whole = length >= HEAD_LENGTH && length < sizeof(struct collcomm_id) &&
		     !strncmp(text, PREFIX, PREFIX_LENGTH) &&
		     strspn(text + PREFIX_LENGTH, "0123456789abcdef") == 2 * SECRET_BYTES;

	if (whole && text[HEAD_LENGTH] == '@')
		whole = !cc_root_at_address(root_address, text + HEAD_LENGTH + 1);
	else if (whole && text[HEAD_LENGTH])
		whole = text[HEAD_LENGTH] == '+' &&
			read_range(root_address, text + HEAD_LENGTH + 1);
	if (!whole)
		return cc_error(-EINVAL,
				"the id is not from collcomm_id_create(), or was changed on its way here");
	return 0;
}
