/* SPDX-License-Identifier: MIT */
/* A configuration that has been settled: see api/config.h. */
#ifndef CC_SETUP_CONFIG_H
#define CC_SETUP_CONFIG_H

#include "bootstrap/job.h"
#include "bootstrap/tuning.h"
#include "plan/algorithms.h"
#include "reduce/reduce.h"

#define CC_MAX_NAME 1024
#define CC_DEFAULT_TIMEOUT_MS 600000

struct cc_config {
	struct cc_job job;
	bool can_meet; /* the rank knows its job, even if another setting is refused */
	const struct cc_kernels *kernels;
	enum cc_name algorithm; /* that is forced */
	bool cross_memory;
	unsigned int early_returns;
	struct cc_tunings tunings;
	int trace_level; /* if COLLCOMM_TRACE is set */
	uint64_t trace_bytes;
	char domain[CC_MAX_NAME + 1];
};

#endif
