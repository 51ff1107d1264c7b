/* SPDX-License-Identifier: MIT */
/*
 * How every connection begins. The end that listens speaks first, so nothing is ever sent to a
 * stranger's port. Each end then signs all that was said, with both ends' random numbers.
 * Numbers on the wire are little-endian, as all our hosts are.
 */
#ifndef CC_CHANNEL_TCP_HANDSHAKE_H
#define CC_CHANNEL_TCP_HANDSHAKE_H

#include "base/digest.h"

#define CC_MAGIC "collcomm"
#define CC_ANYBODY UINT32_MAX

struct cc_identity {
	uint8_t tag[16]; /* names the job, and is no secret */
	uint32_t rank;
	uint64_t speaker; /* random: a root can tell that it has reached itself */
	uint32_t nranks; /* a stranger may name any other, and is then taken for rank 0 */
	/* Gives the key that this rank shares with @peer. */
	struct cc_digest (*key_for)(const void *arg, uint32_t peer);
	const void *key_arg;
};

/* The first two fields are the same in every version. */
struct cc_greeting {
	char magic[8];
	uint32_t protocol;
	uint32_t rank;
	uint64_t speaker;
	uint8_t tag[16];
	uint8_t nonce[16];
};

#define CC_RIDER_BYTES 64

/* The connector's claim, and the listener's answer. One to a wrong claim is zeros. */
struct cc_pledge {
	uint32_t rank;
	uint32_t role;
	uint64_t owner; /* see struct cc_connection for these two */
	uint8_t nonce[16];
	uint8_t rider[CC_RIDER_BYTES];
	struct cc_digest signature;
};

/* Without a @claim, @pledge is one; otherwise it is the answer to that. */
struct cc_digest cc_sign_pledge(const struct cc_identity *identity,
				const struct cc_greeting *greeting, const struct cc_pledge *claim,
				const struct cc_pledge *pledge);

#endif
