/* SPDX-License-Identifier: MIT */
/* Settles a configuration: the caller's fields, then the variables, then the launcher. */
#ifndef CC_API_CONFIG_H
#define CC_API_CONFIG_H

#include "bootstrap/bootstrap.h"
#include "reduce/reduce.h"

#define CC_MAX_NAME 1024
#define CC_DEFAULT_TIMEOUT_MS 600000

struct cc_config {
	struct cc_job job;
	bool can_meet; /* the rank knows its job, even if another setting is refused */
	const struct cc_kernels *kernels;
	const char *algorithm; /* forced, or NULL */
	bool cross_memory;
	int trace_level; /* if COLLCOMM_TRACE is set */
	uint64_t trace_bytes;
	char domain[CC_MAX_NAME + 1];
};

/* @local_ranks is 0, or the number of ranks if all are made in this process and need not meet. */
int cc_config_resolve(struct cc_config *config, const struct collcomm_config *given,
		      int local_ranks);

/* For a part of a split, which is still to be given its rank, its size and a way to meet. */
int cc_config_resolve_part(struct cc_config *config, const struct collcomm_config *given,
			   const struct cc_config *parent);

int cc_check_timeout(int timeout_ms);
int cc_check_nranks(int nranks);

#endif
