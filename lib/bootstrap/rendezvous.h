/* SPDX-License-Identifier: MIT */
/*
 * An allgather for ranks that have none: each connects to a root, for the time of init alone.
 * It is the meeting of an address, a rank table of many hosts, and a launcher's job on many.
 */
#ifndef CC_BOOTSTRAP_RENDEZVOUS_H
#define CC_BOOTSTRAP_RENDEZVOUS_H

#include "bootstrap/meeting.h"
#include "channel/tcp/connector.h"
#include "channel/tcp/listener.h"

/* What a guest says in its claim. */
struct cc_introduction {
	uint64_t caller; /* names its process and thread */
	int32_t rank; /* the claim's own is the launcher's, if the keys are by that */
	int32_t nranks;
	int32_t root;
	int32_t status;
	int32_t timeout_ms;
	int32_t remaining_ms; /* -1: no limit */
	int32_t waited_ms;
	int32_t unused;
};

_Static_assert(sizeof(struct cc_introduction) <= CC_RIDER_BYTES, "it rides in a pledge");

struct cc_rendezvous {
	const struct cc_job *job;
	struct cc_identity identity;
	struct cc_introduction own;
	struct cc_digest key;
	bool has_key; /* the key file is read only once a rank needs it */
	struct cc_digest roots_secret; /* with an invitation, the root gives it to its guests */
	uint64_t start;
	uint64_t deadline;
	uint64_t next_check; /* for silent hosts */
	struct cc_poller poller;
	struct cc_connector *connector;
	struct cc_local_socket local;
	bool has_local_socket;
	bool hosting;
	bool told_nobody; /* of its failure, for want of a descriptor */
	struct cc_fd sockets[CC_MAX_RANKS]; /* to each guest; a guest has only the first */
	struct cc_note failure;
};

/* Waits until all have come. @hello says if this rank has failed. It is closed in any case. */
int cc_rendezvous_open(struct cc_rendezvous *rendezvous, const struct cc_job *job,
		       const struct cc_hello *hello);
void cc_rendezvous_close(struct cc_rendezvous *rendezvous);
/* Of this host: the one by which it met the root, or by which guests met it. */
struct in6_addr cc_rendezvous_met_at(const struct cc_rendezvous *rendezvous);
/* A collcomm_exchange_fn that explains its errors. */
int cc_rendezvous_exchange(const void *mine, void *all, size_t size, void *rendezvous);

/* The rest is for the files rendezvous*.c. */

/* The root names those who are missing, so a guest waits a little longer than it does. */
static inline uint64_t cc_with_roots_grace(uint64_t deadline)
{
	return deadline == CC_NEVER ? deadline : deadline + CC_SEC;
}

void cc_rendezvous_adopt(struct cc_rendezvous *rendezvous, int place, struct cc_fd *socket);
/* Masks the root's secret for the guest that made @claim, or unmasks it, under @peer's key. */
void cc_rendezvous_toggle_mask(const struct cc_rendezvous *rendezvous, uint32_t peer,
			       const struct cc_pledge *claim, uint8_t *secret);
/* Fails if the host of some guest has fallen silent. */
int cc_rendezvous_check_hosts(struct cc_rendezvous *rendezvous);
/* Sends the thread's last error to every guest, if @status is one. */
void cc_rendezvous_announce(struct cc_rendezvous *rendezvous, int status);

/* rendezvous_root.c. Returns CC_CONNECTED if another rank is the root, or CC_COME_AGAIN. */
int cc_rendezvous_host(struct cc_rendezvous *rendezvous);

/* rendezvous_guest.c. Returns CC_CONNECTED or an error. */
int cc_rendezvous_reach_root(struct cc_rendezvous *rendezvous);
int cc_rendezvous_load_key(struct cc_rendezvous *rendezvous);
const struct cc_introduction *cc_rendezvous_introduce(struct cc_rendezvous *rendezvous);
int cc_rendezvous_make_connector(struct cc_rendezvous *rendezvous, const struct cc_addresses *root);
/* Answers the greeting that the connector has had. */
int cc_rendezvous_claim(struct cc_rendezvous *rendezvous);
bool cc_rendezvous_is_refused(const struct cc_rendezvous *rendezvous);

/* rendezvous_local.c. Opens the local socket, if the job is to have one. */
void cc_rendezvous_open_local_socket(struct cc_rendezvous *rendezvous);
/* Returns whether a root on this host has been sent the introduction, on the first socket. */
bool cc_rendezvous_knock(struct cc_rendezvous *rendezvous);

/* The root's end of the local socket, which takes one guest at a time. */
struct cc_local_listener {
	struct cc_local_socket *local;
	struct cc_fd guest;
	unsigned int watch;
	uint64_t since;
};

void cc_local_listener_watch(struct cc_local_listener *listener, struct cc_poller *poller);
/* After a poll. Returns -EAGAIN, an error, or 0; then the guest is to be taken or dismissed. */
int cc_local_listener_next(struct cc_local_listener *listener, const struct cc_poller *poller,
			   struct cc_introduction *introduction);
/* The guest will try again. */
void cc_local_listener_dismiss(struct cc_local_listener *listener);
void cc_local_listener_close(struct cc_local_listener *listener);

#endif
