/* SPDX-License-Identifier: MIT */
/* How the ranks of a job find each other, and come to share memory. */
#ifndef CC_BOOTSTRAP_BOOTSTRAP_H
#define CC_BOOTSTRAP_BOOTSTRAP_H

#include <collcomm.h>
#include <errno.h>

#include "base/digest.h"
#include "channel/tcp/address.h"
#include "channel/transport.h"

/* The most that a meeting passes through the caller's allgather, for a rank. */
#define CC_EXCHANGE_BYTES 160

/* What all ranks must have in common. */
struct cc_job_params {
	int32_t nranks;
	int32_t root;
	int32_t deterministic;
	char algorithm[20]; /* forced, or "auto" */
	struct cc_digest host_id; /* but for this: ranks that differ in it are on different hosts */
};

/* Where no port is given, a root takes the first that is free of this many. */
#define CC_PORT_RANGE 8

/* Where a root listens, for ranks that may be on many hosts. */
struct cc_rendezvous_address {
	unsigned int nports; /* 0: there is no such rendezvous address */
	int rank;
	char host[CC_HOST_NAME_MAX];
	struct cc_addresses addresses; /* with the first port; none if @host says where */
	const struct cc_invitation *invitation; /* if the launcher's channel has said where */
	bool lacks_pmix; /* the launcher offers that channel, but it cannot be used */
};

struct cc_launch {
	const char *launcher; /* NULL: none, and the rest is empty */
	int rank;
	int nranks;
	bool many_hosts;
	bool hosts_unknown; /* the launcher does not say whether there are many */
	bool has_master; /* MASTER_ADDR and MASTER_PORT */
	bool under_slurm;
};

/* What a rank has for proving that it belongs to the job. */
enum cc_credential {
	CC_KEY_FILE, /* it is read only where cc_uses_key_file() says, and only across hosts */
	CC_SECRET,
	CC_ID,
};

/* Who can get at the allgather through which ranks meet. */
enum cc_exchange_kind {
	CC_EXCHANGE_PRIVATE, /* nobody else: it is shared memory */
	CC_EXCHANGE_AT_ROOT, /* ranks have proved the credential to a root */
	CC_EXCHANGE_TRUSTED, /* others may read it, as they can a launcher's or an MPI's */
	CC_EXCHANGE_UNTRUSTED, /* others may write to it too */
};

struct cc_job {
	int rank;
	struct cc_job_params params;
	int timeout_ms;
	bool allows_shm;
	bool allows_kmod;
	bool allows_verbs;
	bool allows_tcp;
	size_t pin_cache_bytes;
	uint32_t origin; /* of the counters, if this rank is the one to make them */
	struct cc_digest name; /* of the user, the job and the domain */
	struct cc_digest tag; /* of the same, but without the user, and safe to show */
	enum cc_credential credential;
	struct cc_digest secret; /* a hash of the id or the secret */
	struct cc_digest session; /* if nothing else tells the job from others on the host */
	bool may_meet_leftovers; /* an earlier run may have had the same identity */
	struct cc_rendezvous_address root_address;
	struct in6_addr met_at; /* of this host: one that has reached other ranks; or zeros */
	struct cc_launch
		launch; /* if that is to be asked for the rendezvous address, when the ranks meet */
	const char *socket_dir; /* NULL: an abstract socket */
	collcomm_exchange_fn exchange;
	void *exchange_arg;
	bool exchange_explains; /* it is one of ours */
	enum cc_exchange_kind exchange_kind;
	struct cc_rounds *rounds; /* during a meeting through an allgather */
	struct cc_host host;
	struct cc_cpus thread_cpus;
};

static inline bool cc_uses_key_file(const struct cc_job *job)
{
	return job->credential == CC_KEY_FILE && (job->exchange_kind == CC_EXCHANGE_AT_ROOT ||
						  job->exchange_kind == CC_EXCHANGE_UNTRUSTED);
}

/*
 * Fills in whichever of @rank and @nranks is COLLCOMM_DEFAULT from the variables, and @launch if a
 * launcher gave them. @listed is the number of ranks in the rank table, or 0.
 */
int cc_launch_place(struct cc_launch *launch, int *rank, int *nranks, unsigned int listed);
/* COLLCOMM_ID, unless it belongs to a job that this one was started from. */
const char *cc_launch_id(void);
/* Whether @variable, which holds a rank, is of this job and not inherited from another. */
bool cc_launch_owns(const char *variable);
/* Adds what tells the launcher's job from others, if there is a launcher. */
void cc_launch_identify(struct cc_digest *name);
/* The same, but only what is equal on all hosts. */
void cc_launch_tag(struct cc_digest *tag);
/* Whether cc_launch_identify() adds a value that tells jobs apart, and not just a launcher. */
bool cc_launch_names_job(void);

int cc_id_create(struct collcomm_id *id, const char *address);
/* @text has at least sizeof(struct collcomm_id) bytes, or a NUL. Sets the rendezvous address, if it has one. */
int cc_id_read(const char *text, struct cc_rendezvous_address *root_address);

struct cc_rank_table;

/* Reads it again for as long as it says that it is being written. */
int cc_await_rank_table(struct cc_rank_table *table, const char *path, int timeout_ms);

/* These leave the rendezvous address's rank alone, but for the last, whose root is rank 0. */
int cc_root_at_address(struct cc_rendezvous_address *root_address, const char *address);
int cc_root_here(struct cc_rendezvous_address *root_address);
int cc_root_in_table(struct cc_rendezvous_address *root_address, const struct cc_rank_table *table);
int cc_root_by_launcher(struct cc_job *job);

/*
 * Gives @transport the memory of its host's ranks, and a network if there are others, and enters
 * it. The other ranks may not all have come yet.
 *
 * A rank that has already failed passes its error as @err, with the thread's last error explaining
 * it. It still comes, to tell the others. It allocates nothing before they have heard.
 * The caller closes its network, and leaves it if it has operations, even after a failure.
 */
int cc_meet(struct cc_job *job, struct cc_transport *transport, int err);

/* A rank's own bad setting is, to its peers, a disagreement. */
static inline int cc_error_for_peers(int err)
{
	return err == -EINVAL || err == -E2BIG ? -EPROTO : err;
}

/* Explains the first difference between this rank's parameters and @rank's. */
int cc_check_params(const struct cc_job *job, int rank, const struct cc_job_params *theirs);

/* These return the error that they explain. */
int cc_explain_peers_failure(int rank, int status);
int cc_explain_duplicate(int rank);
int cc_explain_death(int rank);
/* refusal.c. @rank has another credential, or has seen other records. */
int cc_explain_mismatch(const struct cc_job *job, int rank);

struct cc_credential_text {
	char text[128];
};

struct cc_credential_text cc_describe_credential(const struct cc_job *job);
const char *cc_credential_cure(const struct cc_job *job);

/* Opens the device for @transport, if the job allows that. */
int cc_open_kmod(const struct cc_job *job, struct cc_transport *transport);

/* For a rank that does not even know its place in the job: does its part of the allgathers. */
void cc_decline_exchange(struct cc_job *job, int err);

/* Whether this process could host a meeting. Changes the job's name. */
int cc_try_meeting(struct cc_job *job);

#endif
