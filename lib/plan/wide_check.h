/* SPDX-License-Identifier: MIT */
/* Proves wide plans, by running a slice on symbolic data. */
#ifndef CC_PLAN_WIDE_CHECK_H
#define CC_PLAN_WIDE_CHECK_H

#include "plan/wide.h"

/* For all ranks' plans and chunks together. Plans with a task for each pair of ranks reach it. */
#define CC_WIDE_CHECK_BYTES (1536 * CC_MIB)

/*
 * @plans has one for each rank. One run covers calls in place and not. Returns 0; -EPROTO, with
 * the fault as the thread's last error; or -ENOMEM.
 */
int cc_wide_check(const struct cc_wide_plan *plans);
/* Builds all ranks' plans, and checks them. Also returns -E2BIG, rather than pass the limit. */
int cc_wide_check_algorithm(const struct cc_topology *topology, enum cc_wide_algorithm_id id,
			    struct cc_shape shape);

#endif
