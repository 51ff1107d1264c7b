/* SPDX-License-Identifier: MIT */
/* Proves plans, by running a slice of all ranks' on symbolic data. */
#ifndef CC_PLAN_CHECK_H
#define CC_PLAN_CHECK_H

#include "plan/plan.h"

/* For all ranks' plans together. Those with a task for every pair of ranks can reach it. */
#define CC_CHECK_BYTES (1536 * CC_MIB)

/* These return 0; -EPROTO, with the fault as the thread's last error; or -ENOMEM. */
/* @plans has one for each rank. With @in_place they must also work with one buffer. */
int cc_check_plans(const struct cc_plan *plans, bool in_place);
/* Builds all ranks' plans and checks them, in place too where that is allowed. Also -E2BIG. */
int cc_check_request(const struct cc_topology *topology, struct cc_plan_request request);

#endif
