/* SPDX-License-Identifier: MIT */
/*
 * An allgather for ranks that have none: each connects to a root, for the time of init alone.
 * It is the meeting of an address, a rank table of many hosts, and a launcher's job on many.
 */
#ifndef CC_BOOTSTRAP_RENDEZVOUS_H
#define CC_BOOTSTRAP_RENDEZVOUS_H

#include "bootstrap/meeting.h"
#include "transport/handshake.h"

/* What a guest says in its claim. */
struct cc_introduction {
	uint64_t caller; /* names its process and thread */
	int32_t nranks;
	int32_t root;
	int32_t status;
	int32_t timeout_ms;
	int32_t remaining_ms; /* -1: no limit */
};

_Static_assert(sizeof(struct cc_introduction) <= CC_RIDER_BYTES, "it rides in a pledge");

struct cc_rendezvous {
	const struct cc_job *job;
	struct cc_identity identity;
	struct cc_introduction own;
	uint64_t deadline;
	uint64_t next_check; /* for silent hosts */
	struct cc_poller poller;
	struct cc_dialer *dialer;
	bool hosting;
	struct cc_fd sockets[CC_MAX_RANKS]; /* to each guest; a guest has only the first */
	struct cc_note failure;
};

/* Waits until all have come. A rank that has failed passes @err. It is closed in any case. */
int cc_rendezvous_open(struct cc_rendezvous *rendezvous, const struct cc_job *job, int err);
void cc_rendezvous_close(struct cc_rendezvous *rendezvous);
/* Of this host: the one by which it met the root, or by which guests met it. */
struct in6_addr cc_rendezvous_address(const struct cc_rendezvous *rendezvous);
/* A collcomm_exchange_fn that explains its errors. */
int cc_rendezvous_exchange(const void *mine, void *all, size_t size, void *rendezvous);

/* For rendezvous_root.c. The second returns CC_DIALING, CC_CONNECTED or an error. */
int cc_rendezvous_make_dialer(struct cc_rendezvous *rendezvous, const struct cc_addresses *root);
int cc_rendezvous_dial(struct cc_rendezvous *rendezvous);
void cc_rendezvous_adopt(struct cc_rendezvous *rendezvous, int place, struct cc_fd *socket);
/* Fails if the host of some guest has fallen silent. */
int cc_rendezvous_check_hosts(struct cc_rendezvous *rendezvous);
/* Sends the thread's last error to every guest, if @status is one. */
void cc_rendezvous_announce(struct cc_rendezvous *rendezvous, int status);
/* Returns CC_CONNECTED if another rank has turned out to be the root. */
int cc_rendezvous_host(struct cc_rendezvous *rendezvous);

#endif
