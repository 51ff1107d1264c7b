/* SPDX-License-Identifier: MIT */
/* The executor: a state machine that takes one call, or one part of its blocks, through a plan. */
#ifndef CC_COLLECTIVE_RUN_H
#define CC_COLLECTIVE_RUN_H

#include "collective/slice.h"

/* The run's first fields are set, as is @offloads. Returns 0 or an error. */
int cc_run_start(struct cc_run *run, struct cc_choice choice, enum cc_reach reach);
/* Never waits, so one thread can advance many runs. Returns 0, CC_BLOCKED or an error. */
int cc_run_step(struct cc_run *run);

#endif
