/* SPDX-License-Identifier: MIT */
/* What a launcher's channel tells a rank: where the root listens, and the key for meeting it. */
#ifndef CC_BOOTSTRAP_INVITATION_H
#define CC_BOOTSTRAP_INVITATION_H

#include "base/x25519.h"
#include "channel/tcp/address.h"

struct cc_invitation {
	struct cc_addresses addresses; /* with the first port */
	struct cc_public_key roots_key; /* no other job has it */
	struct cc_digest key; /* all of the launcher's ranks have it, and nobody else */
};

struct cc_launch;

/*
 * A launcher can be asked only once, so all communicators of a process get the same answer, which
 * lasts. Returns -ENOENT if the launcher has no channel.
 */
int cc_get_invitation(const struct cc_invitation **invitation, const struct cc_launch *launch,
		      int timeout_ms);

#endif
