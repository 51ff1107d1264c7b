/* SPDX-License-Identifier: MIT */
/* Meeting in the module, for containers of one host that share no socket. */
#ifndef CC_BOOTSTRAP_MODULE_MEETING_H
#define CC_BOOTSTRAP_MODULE_MEETING_H

#include "bootstrap/job.h"

/* If some rank cannot, this says why in @obstacle, and leaves the transport without operations. */
int cc_meet_in_module(const struct cc_job *job, struct cc_transport *transport,
		      struct cc_saved_error *obstacle);

#endif
