/* SPDX-License-Identifier: MIT */
/* The rounds of a meeting through an allgather, and the keys that ranks agree on in them. */
#ifndef CC_BOOTSTRAP_ROUND_H
#define CC_BOOTSTRAP_ROUND_H

#include "bootstrap/bootstrap.h"

/* How each rank's record in a round begins. */
struct cc_record {
	uint32_t protocol; /* first in every version */
	int32_t status; /* an error ends the meeting */
	struct cc_digest signature;
};

struct cc_rounds {
	/* A hash of all records so far. Every key depends on it, so all must have seen the same. */
	struct cc_digest transcript;
	bool has_pair_keys;
	bool has_read_key_file;
	bool has_group_key; /* and signs every record with it */
	struct cc_digest group_key;
	struct cc_digest pair_keys[CC_MAX_RANKS];
};

/*
 * Gathers every rank's record of @size bytes. A rank that has failed gives its error in @mine, with
 * the thread's last error explaining it. Returns the error that best explains any failure.
 */
int cc_run_round(const struct cc_job *job, struct cc_record *mine, void *all, size_t size);

/* keys.c. These take rounds of their own, so all ranks call them, and all get an error or none. */

/* For passing a secret between ranks that may yet turn out to share a host. */
int cc_agree_on_group_key(const struct cc_job *job);
/* For connections between hosts. */
int cc_agree_on_pair_keys(const struct cc_job *job);

#endif
