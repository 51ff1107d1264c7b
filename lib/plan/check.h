/* SPDX-License-Identifier: MIT */
/* Proves plans: every input delivered or counted once, no race, no deadlock. */
#ifndef CC_PLAN_CHECK_H
#define CC_PLAN_CHECK_H

#include "plan/plan.h"

struct cc_check_call {
	const struct cc_plan *plans; /* one for each rank */
	unsigned int nplanes;
	unsigned int rounds;
	bool in_place;
};

/*
 * Runs the calls one after another on @nranks ranks, each rank going on as soon as its own part is
 * done. Returns 0; -EPROTO, with the fault as the thread's last error; or -ENOMEM.
 */
int cc_check(const struct cc_check_call *calls, unsigned int ncalls, unsigned int nranks);

#endif
