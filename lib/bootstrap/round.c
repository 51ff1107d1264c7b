// SPDX-License-Identifier: MIT
#include "bootstrap/round.h"

static struct cc_digest sign_record(const struct cc_rounds *rounds, int rank,
				    const struct cc_record *record, size_t size)
{
	struct cc_digest hash = rounds->transcript;

	cc_digest_add_bytes(&hash, &rank, sizeof(rank));
	cc_digest_add_bytes(&hash, record, offsetof(struct cc_record, signature));
	cc_digest_add_bytes(&hash, record + 1, size - sizeof(*record));
	return cc_digest_sign(&rounds->group_key, &hash, sizeof(hash));
}

static int check_record(const struct cc_job *job, int rank, const struct cc_record *record,
			size_t size)
{
	struct cc_digest right;

	if (record->protocol != CC_PROTOCOL)
		return cc_error(-EPROTO,
				"the exchange function gave nothing for rank %d, or that rank has another version of collcomm",
				rank);
	if (record->status)
		return cc_explain_peers_failure(rank, record->status);
	if (!job->rounds->has_group_key)
		return 0;
	right = sign_record(job->rounds, rank, record, size);
	return cc_digest_equal(&right, &record->signature) ? 0 : cc_explain_mismatch(job, rank);
}

static int call_exchange(const struct cc_job *job, const void *mine, void *all, size_t size)
{
	int err = job->exchange(mine, all, size, job->exchange_arg);

	if (!err || job->exchange_explains)
		return err;
	return cc_error(err < 0 ? err : -EIO, "the caller's allgather returned %d", err);
}

static const struct cc_record *record_of(const void *all, int rank, size_t size)
{
	return (const void *)((const char *)all + rank * size);
}

/* A rank that has run out of something is the likely cause of any other rank's failure. */
static int find_shortage(const struct cc_job *job, const void *all, size_t size)
{
	for (int rank = 0; rank < job->params.nranks; rank++)
		if (cc_is_shortage(record_of(all, rank, size)->status))
			return cc_explain_peers_failure(rank, record_of(all, rank, size)->status);
	return 0;
}

int cc_run_round(const struct cc_job *job, struct cc_record *mine, void *all, size_t size)
{
	struct cc_saved_error own = cc_save_error();
	struct cc_rounds *rounds = job->rounds;
	int err;

	mine->protocol = CC_PROTOCOL;
	if (rounds->has_group_key)
		mine->signature = sign_record(rounds, job->rank, mine, size);
	err = call_exchange(job, mine, all, size);
	if (!err && !cc_is_shortage(mine->status)) {
		err = find_shortage(job, all, size);
		if (err)
			return err;
	}
	for (int rank = 0; !err && rank < job->params.nranks; rank++)
		err = check_record(job, rank, record_of(all, rank, size), size);
	if (mine->status)
		return cc_error(mine->status, "%s", own.text);
	if (err)
		return err;
	cc_digest_add_bytes(&rounds->transcript, all, size * job->params.nranks);
	return 0;
}
