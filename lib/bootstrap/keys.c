// SPDX-License-Identifier: MIT
/*
 * Each pair of ranks has a key of its own, and no key is ever sent. Ranks that already share a
 * secret derive their keys from it. The others publish X25519 public keys.
 *
 * The group key is what ranks 0 and 1 derive from their pair's key. It is passed down the line of
 * ranks in one round, as in Burmester and Desmedt's protocol: each publishes the XOR of what it
 * shares with the rank before it and with the rank after it.
 */
#include <string.h>

#include "base/x25519.h"
#include "bootstrap/key_file.h"
#include "bootstrap/round.h"

struct public_record {
	struct cc_record record;
	struct cc_public_key key;
};

struct link_record {
	struct cc_record record;
	struct cc_digest link;
};

static bool publishes_keys(const struct cc_job *job)
{
	return job->exchange_kind == CC_EXCHANGE_TRUSTED ||
	       job->exchange_kind == CC_EXCHANGE_UNTRUSTED;
}

/* @status is that of reading the credential. */
static int derive_from_public_keys(const struct cc_job *job, const struct cc_digest *credential,
				   int status, int *own_err)
{
	struct public_record mine = {}, all[CC_MAX_RANKS] = {};
	struct cc_rounds *rounds = job->rounds;
	struct cc_key_pair pair = {};
	struct cc_digest identity = job->tag, salt;
	int err;

	mine.record.status = status ?: cc_key_pair_make(&pair);
	mine.key = pair.public_key;
	err = cc_run_round(job, &mine.record, all, sizeof(mine));
	cc_digest_add_bytes(&identity, &rounds->transcript, sizeof(rounds->transcript));
	salt = cc_digest_sign(credential, &identity, sizeof(identity));
	for (int peer = 0; !err && !*own_err && peer < job->params.nranks; peer++)
		*own_err =
			cc_key_pair_derive(&pair, &all[peer].key, &salt, &rounds->pair_keys[peer]);
	cc_key_pair_free(&pair);
	return err;
}

static void derive_from_shared_secret(const struct cc_job *job, const struct cc_digest *credential)
{
	struct cc_rounds *rounds = job->rounds;

	for (int peer = 0; peer < job->params.nranks; peer++) {
		const struct cc_digest *shared = credential;
		struct {
			struct cc_digest transcript;
			uint32_t ranks[2];
		} use = { rounds->transcript,
			  { min_size(job->rank, peer), max_size(job->rank, peer) } };

		/* The name is random, and only half of it is ever shown, as a socket's. */
		if (job->exchange_kind == CC_EXCHANGE_PRIVATE)
			shared = &job->name;
		rounds->pair_keys[peer] = cc_digest_sign(shared, &use, sizeof(use));
	}
}

static struct cc_digest pad_with(const struct cc_job *job, int peer)
{
	const struct cc_rounds *rounds = job->rounds;

	return cc_digest_sign(&rounds->pair_keys[peer], &rounds->transcript,
			      sizeof(rounds->transcript));
}

static void xor_into(struct cc_digest *sum, const struct cc_digest *term)
{
	for (size_t i = 0; i < sizeof(sum->bytes); i++)
		sum->bytes[i] ^= term->bytes[i];
}

/* Ranks whose credentials differ get different keys, and all learn that from the next round. */
static int pass_group_key(const struct cc_job *job, int status)
{
	struct link_record mine = { .record.status = status }, all[CC_MAX_RANKS] = {};
	struct cc_digest pad = pad_with(job, job->rank ? job->rank - 1 : 1);
	struct cc_rounds *rounds = job->rounds;
	int err;

	if (!status && job->rank && job->rank + 1 < job->params.nranks) {
		mine.link = pad_with(job, job->rank + 1);
		xor_into(&mine.link, &pad);
	}
	err = cc_run_round(job, &mine.record, all, sizeof(mine));
	if (err)
		return err;
	for (int rank = job->rank - 1; rank > 0; rank--)
		xor_into(&pad, &all[rank].link);
	rounds->group_key = cc_digest_sign(&pad, &rounds->transcript, sizeof(rounds->transcript));
	rounds->has_group_key = true;
	return 0;
}

static int agree(const struct cc_job *job, bool reads_key_file, bool wants_group_key)
{
	struct cc_digest credential = job->secret;
	int status = reads_key_file ? cc_key_file_read(&credential) : 0, err = 0;

	job->rounds->has_pair_keys = true;
	job->rounds->has_read_key_file = reads_key_file;
	if (publishes_keys(job)) {
		int own_err = 0;

		err = derive_from_public_keys(job, &credential, status, &own_err);
		status = own_err;
	} else {
		derive_from_shared_secret(job, &credential);
	}
	explicit_bzero(&credential, sizeof(credential));
	/*
	 * Where a rank may have failed or may have another credential, that round tells all. It
	 * also has the later ones signed, which something on the way to a root could alter.
	 */
	if (!err &&
	    (wants_group_key || job->exchange_kind == CC_EXCHANGE_AT_ROOT || publishes_keys(job)))
		err = pass_group_key(job, status);
	return err;
}

/*
 * Containers of one host need no key file even if the allgather is untrusted. The secret that they
 * pass is the key of a domain, and the module lets no other user join that.
 */
int cc_agree_on_group_key(const struct cc_job *job)
{
	return agree(job,
		     job->credential == CC_KEY_FILE && job->exchange_kind == CC_EXCHANGE_AT_ROOT,
		     true);
}

int cc_agree_on_pair_keys(const struct cc_job *job)
{
	bool needs_key_file = cc_uses_key_file(job);

	if (job->rounds->has_pair_keys && job->rounds->has_read_key_file == needs_key_file)
		return 0;
	return agree(job, needs_key_file, false);
}
