/* SPDX-License-Identifier: MIT */
/* What a rank says when it and another do not prove the same credential. */
#ifndef CC_BOOTSTRAP_REFUSAL_H
#define CC_BOOTSTRAP_REFUSAL_H

#include "bootstrap/job.h"

/* @rank has another credential, or has seen other records. */
int cc_explain_mismatch(const struct cc_job *job, int rank);

struct cc_credential_text {
	char text[128];
};

struct cc_credential_text cc_describe_credential(const struct cc_job *job);
const char *cc_credential_cure(const struct cc_job *job);

#endif
