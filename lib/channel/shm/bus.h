/* SPDX-License-Identifier: MIT */
/*
 * Windows' descriptors travel over one socket pair that all ranks of a context share on a host. In
 * a round some owners each send theirs, one rank bundles them, and all peek at the bundle.
 *
 * A lease keeps other communicators' rounds out. It is taken from a holder that is slow, so that a
 * stopped rank holds up nobody. Every message has its round's tag, so a round that was disturbed
 * knows, and is made again.
 */
#ifndef CC_CHANNEL_SHM_BUS_H
#define CC_CHANNEL_SHM_BUS_H

#include "base/memfd.h"
#include "channel/shm/shm.h"

#define CC_BUS_BATCH CC_MAX_PASSED_FDS

/* Besides 0 and errors. The greater prevails. */
enum {
	CC_BUS_DISTURBED = 1,
	CC_BUS_SHORT, /* of descriptors, for more than one at a time */
};

struct cc_bus_round {
	struct cc_segment *segment;
	uint64_t tag; /* not 0 */
	unsigned int count;
};

/* The rank that bundles calls these round the rest. It waits @patience for any one holder. */
void cc_bus_acquire(const struct cc_bus_round *round, uint64_t patience);
void cc_bus_release(const struct cc_bus_round *round);

int cc_bus_send(const struct cc_bus_round *round, unsigned int index, int fd);
int cc_bus_bundle(const struct cc_bus_round *round);
/* Calls @use for each descriptor, with the process lock held, and then closes them. */
int cc_bus_peek(const struct cc_bus_round *round, int (*use)(void *arg, unsigned int index, int fd),
		void *arg);

#endif
