// SPDX-License-Identifier: MIT
#include "channel/tcp/handshake.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire is little-endian");

struct cc_digest cc_sign_pledge(const struct cc_identity *identity,
				const struct cc_greeting *greeting, const struct cc_pledge *claim,
				const struct cc_pledge *pledge)
{
	struct {
		struct cc_greeting greeting;
		struct cc_pledge pledges[2];
	} said = { *greeting, { *pledge } };
	uint32_t connector = (claim ?: pledge)->rank;
	uint32_t peer = greeting->rank == identity->rank ? connector : greeting->rank;
	struct cc_digest key =
		identity->key_for(identity->key_arg, peer < identity->nranks ? peer : 0);

	said.pledges[0].signature = (struct cc_digest){};
	if (claim)
		said.pledges[1] = *claim;
	return cc_digest_sign(&key, &said, sizeof(said) - (claim ? 0 : sizeof(*claim)));
}
