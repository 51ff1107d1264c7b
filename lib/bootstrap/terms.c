// SPDX-License-Identifier: MIT
/* What a job's settings allow, and whether its ranks agree on them. */
#include <errno.h>
#include <string.h>

#include "bootstrap/meeting.h"
#include "transport/kmod.h"

static int differ(const struct cc_job *job, int rank, const char *setting, int mine, int theirs)
{
	if (mine == theirs)
		return 0;
	return cc_error(-EPROTO, "ranks disagree about %s: rank %d has %d, but rank %d has %d",
			setting, job->rank, mine, rank, theirs);
}

int cc_check_terms(const struct cc_job *job, int rank, const struct cc_terms *theirs)
{
	const struct cc_terms *mine = &job->terms;
	const int length = sizeof(mine->algorithm);

	if (strncmp(mine->algorithm, theirs->algorithm, length) != 0)
		return cc_error(-EPROTO,
				"ranks disagree about COLLCOMM_ALGORITHM: rank %d has %s, but rank %d has %.*s",
				job->rank, mine->algorithm, rank, length, theirs->algorithm);
	if (!cc_digest_equal(&mine->host_id, &theirs->host_id))
		return cc_error(-ENODEV,
				"ranks %d and %d differ in COLLCOMM_HOST_ID, and this version has no transport between hosts",
				job->rank, rank);
	if (differ(job, rank, "nranks", mine->nranks, theirs->nranks) ||
	    differ(job, rank, "root", mine->root, theirs->root) ||
	    differ(job, rank, "deterministic", mine->deterministic, theirs->deterministic))
		return -EPROTO;
	return 0;
}

int cc_open_kmod(const struct cc_job *job, struct cc_transport *transport)
{
	if (!job->allows_kmod)
		return cc_error(-ENODEV,
				"the transports allowed leave it out; add kmod to COLLCOMM_TRANSPORTS, or unset that");
	return cc_kmod_open(transport, job->pin_cache_bytes);
}
