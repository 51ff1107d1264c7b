// SPDX-License-Identifier: MIT
#include "base/clock.h"
#include "comm/lending.h"

/* Nothing wakes a sleeper for its idle hook, whose work may come in many small steps. */
#define IDLE_NAP (200 * CC_USEC)
#define IDLE_CALLS_A_NAP 16

void cc_run_idle_hook(const struct cc_comm *comm)
{
	cc_in_callback = true;
	comm->lent.idle(comm->lent.idle_arg);
	cc_in_callback = false;
}

uint64_t cc_use_idle_time(const struct cc_comm *comm, uint64_t ns)
{
	if (!cc_has_idle_hook(comm))
		return ns;
	for (int calls = 0; calls < IDLE_CALLS_A_NAP; calls++)
		cc_run_idle_hook(comm);
	return min_size(ns, IDLE_NAP);
}
