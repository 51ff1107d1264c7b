/* SPDX-License-Identifier: MIT */
/* What a launcher can pass between its ranks: by PMIx, or by PMI-1. */
#ifndef CC_BOOTSTRAP_LAUNCHER_CHANNEL_H
#define CC_BOOTSTRAP_LAUNCHER_CHANNEL_H

#include "base/util.h"
#include "base/x25519.h"

#define CC_LAUNCHER_BYTES 2400

struct cc_launcher_data {
	int nranks;
	size_t size;
	char invitation[CC_LAUNCHER_BYTES]; /* from rank 0 to the others, of @size bytes */
	struct cc_public_key own; /* from each of the others to rank 0 */
	struct cc_public_key gathered[CC_MAX_RANKS]; /* there, by rank; the first is left alone */
};

/*
 * Passes @data between the launcher's ranks, and lets go of the launcher. Only they can write to
 * its channel, but others may read it. A process may do this once, and then gets -EALREADY. Returns
 * -ENOENT at once if there is no such channel, or it is an MPI's; only the PMIx of an MPI that is
 * running can be shared.
 */
int cc_launcher_exchange(struct cc_launcher_data *data, int timeout_ms);

/* The first host of a list such as Slurm's "n[10,20-25],m3". */
int cc_first_listed_host(const char *list, char *host, size_t size);

#endif
