/* SPDX-License-Identifier: MIT */
/* The idle time that a caller lends to the calls that run in it. */
#ifndef CC_COMM_LENDING_H
#define CC_COMM_LENDING_H

#include "base/thread.h"
#include "comm/comm.h"

static inline bool cc_has_idle_hook(const struct cc_comm *comm)
{
	return !cc_in_proxy && comm->lent.idle;
}

void cc_run_idle_hook(const struct cc_comm *comm);
/* Before a sleep of @ns: runs the hook, if there is one. Returns how long the sleep may be. */
uint64_t cc_use_idle_time(const struct cc_comm *comm, uint64_t ns);

#endif
