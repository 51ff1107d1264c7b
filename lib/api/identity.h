/* SPDX-License-Identifier: MIT */
/* Which job a rank belongs to, and its place there. */
#ifndef CC_API_IDENTITY_H
#define CC_API_IDENTITY_H

#include "bootstrap/job.h"

int cc_resolve_identity(struct cc_job *job, struct collcomm_config *fields);

#endif
