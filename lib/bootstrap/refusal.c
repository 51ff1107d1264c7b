// SPDX-License-Identifier: MIT
/* What a rank says when it and another do not prove the same credential. */
#include <stdio.h>

#include "bootstrap/key_file.h"
#include "bootstrap/refusal.h"

#define CURE "set one COLLCOMM_SECRET on all ranks, or have one key file on all hosts"

struct cc_credential_text cc_describe_credential(const struct cc_job *job)
{
	struct cc_saved_error earlier = cc_save_error();
	struct cc_credential_text described = { "no secret" };
	char path[PATH_MAX];

	if (job->credential == CC_ID)
		return (struct cc_credential_text){ "an id" };
	if (job->credential == CC_SECRET)
		return (struct cc_credential_text){ "a secret" };
	if (cc_uses_key_file(job) && !cc_key_file_path(path))
		snprintf(described.text, sizeof(described.text), "the key file %.100s", path);
	cc_restore_error(&earlier);
	return described;
}

const char *cc_credential_cure(const struct cc_job *job)
{
	if (job->credential == CC_ID)
		return "give all ranks the same id, or else one COLLCOMM_SECRET or one key file";
	if (job->root_address.lacks_pmix)
		return "the launcher's PMIx could not be used, so install libpmix, or " CURE;
	return CURE;
}

int cc_explain_mismatch(const struct cc_job *job, int rank)
{
	return cc_error(-EACCES,
			"rank %d has another credential or domain than rank %d, which used %s, or what they exchanged was altered; %s",
			rank, job->rank, cc_describe_credential(job).text, cc_credential_cure(job));
}
