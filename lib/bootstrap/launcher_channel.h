/* SPDX-License-Identifier: MIT */
/* What a launcher can pass between its ranks: by PMIx, or by PMI-1. */
#ifndef CC_BOOTSTRAP_LAUNCHER_CHANNEL_H
#define CC_BOOTSTRAP_LAUNCHER_CHANNEL_H

#include <stddef.h>

#define CC_LAUNCHER_BYTES 400

/*
 * Gives all of the launcher's ranks the @size bytes at rank 0's @data, and lets go of the launcher.
 * A process may do so once, and then gets -EALREADY. Returns -ENOENT at once if there is no such
 * channel, or it is an MPI's; only the PMIx of an MPI that is running can be shared.
 */
int cc_launcher_broadcast(void *data, size_t size, int timeout_ms);

/* The first host of a list such as Slurm's "n[10,20-25],m3". */
int cc_first_listed_host(const char *list, char *host, size_t size);

#endif
