/* SPDX-License-Identifier: MIT */
/* What a launcher can pass between its ranks: by PMIx, or by PMI-1. */
#ifndef CC_BOOTSTRAP_LAUNCHER_CHANNEL_H
#define CC_BOOTSTRAP_LAUNCHER_CHANNEL_H

#include "bootstrap/launchers/launcher_store.h"

/*
 * Runs @data->talk with the launcher's store, and lets go of the launcher. Only its ranks can write
 * to the store, but others may read it. A process may do this once, and then gets -EALREADY.
 * Returns -ENOENT at once if there is no such channel, or it is an MPI's; only the PMIx of an MPI
 * that is running can be shared.
 */
int cc_launcher_exchange(struct cc_launcher_data *data, int timeout_ms);

#endif
