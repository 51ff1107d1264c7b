/* SPDX-License-Identifier: MIT */
/* Making a context, and its first communicator. After a failure, what was made is to be freed. */
#ifndef CC_SETUP_INIT_H
#define CC_SETUP_INIT_H

#include "setup/handle.h"

/* Meets the other ranks. A rank that has failed passes @err, to tell them. */
int cc_init(struct collcomm_comm **made, struct cc_config *config, int err);
/* All ranks are this thread's. */
int cc_init_all(struct collcomm_comm **comms, const struct cc_config *config);

#endif
