/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Stands between the transport and libibverbs, by wrapping dlsym(). It fails the test for what
 * Soft-RoCE forgives and a card does not, and can make the device look smaller or different.
 */
#ifndef VERBS_STRICT_DEVICE_H
#define VERBS_STRICT_DEVICE_H

#include "base/util.h"

#define PRETENDED_LID 7

struct pretence {
	/* Limits. Zero leaves the device's own. */
	unsigned int max_depth;
	size_t max_message;
	size_t max_region;
	bool no_inline;
	bool smallest_mtu;

	bool infiniband;
	bool impatient; /* a peer is lost after a second */
	uint32_t forged_doorbell; /* replaces those that are sent */
};

/* What the transport has asked of the device. */
struct observations {
	uint64_t requests, inline_requests, signaled_requests;
	unsigned int gid_index, mtu; /* of the latest connection */
	const char *device; /* likewise */
};

extern struct pretence pretence;
extern struct observations observed;

#endif
