/* SPDX-License-Identifier: MIT */
/* How the ranks of a job find each other, and come to share memory. */
#ifndef CC_BOOTSTRAP_BOOTSTRAP_H
#define CC_BOOTSTRAP_BOOTSTRAP_H

#include <collcomm.h>
#include <errno.h>

#include "base/digest.h"
#include "transport/transport.h"

/* The most that a meeting passes through the caller's allgather, for a rank. */
#define CC_EXCHANGE_BYTES 128

/* What all ranks must have in common. */
struct cc_terms {
	int32_t nranks;
	int32_t root;
	int32_t deterministic;
	char algorithm[20]; /* forced, or "auto" */
	struct cc_digest host_id;
};

struct cc_job {
	int rank;
	struct cc_terms terms;
	int timeout_ms;
	bool allows_shm;
	bool allows_kmod;
	size_t pin_cache_bytes;
	uint32_t origin; /* of the counters, if this rank is the one to make them */
	struct cc_digest name; /* of the user, the job and the domain */
	const char *socket_dir; /* NULL: an abstract socket */
	collcomm_exchange_fn exchange;
	void *exchange_arg;
	struct cc_host host;
};

struct cc_launch {
	const char *launcher; /* NULL: none, and the rest is empty */
	int rank;
	int nranks;
	bool many_hosts;
};

int cc_launch_read(struct cc_launch *launch);
/* Adds what tells the launcher's job from others, if there is a launcher. */
void cc_launch_identify(struct cc_digest *name);

int cc_id_create(struct collcomm_id *id);
/* @text has at least sizeof(struct collcomm_id) bytes, or a NUL. */
int cc_id_check(const char *text);

/*
 * Gives @transport the job's memory and enters it. The other ranks may not all have come yet.
 *
 * A rank that has already failed passes its error as @err, with the thread's last error explaining
 * it. It still comes, to tell the others. It allocates nothing before they have heard.
 * The caller leaves the transport if it has operations, even after a failure.
 */
int cc_meet(struct cc_job *job, struct cc_transport *transport, int err);

/* A rank's own bad setting is, to its peers, a disagreement. */
static inline int cc_error_for_peers(int err)
{
	return err == -EINVAL || err == -E2BIG ? -EPROTO : err;
}

/* Opens the device for @transport, if the job allows that. */
int cc_open_kmod(const struct cc_job *job, struct cc_transport *transport);

/* For a rank that does not even know its place in the job: does its part of the allgathers. */
void cc_decline_exchange(const struct cc_job *job, int err);

/* Whether this process could host a meeting. Changes the job's name. */
int cc_try_meeting(struct cc_job *job);

#endif
