/* SPDX-License-Identifier: MIT */
/* Settles a configuration: the caller's fields, then the variables, then the launcher. */
#ifndef CC_API_CONFIG_H
#define CC_API_CONFIG_H

#include "setup/config.h"

/* @local_ranks is 0, or the number of ranks if all are made in this process and need not meet. */
int cc_config_resolve(struct cc_config *config, const struct collcomm_config *given,
		      int local_ranks);

/* For a part or a subset, which is still to be given its rank and its size. */
int cc_config_resolve_part(struct cc_config *config, const struct collcomm_config *given,
			   const struct cc_config *parent);

int cc_check_timeout(int timeout_ms);

#endif
