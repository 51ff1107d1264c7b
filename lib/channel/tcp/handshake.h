/* SPDX-License-Identifier: MIT */
/*
 * How every connection begins. The end that listens speaks first, so nothing is ever sent to a
 * stranger's port. Each end then signs all that was said, with both ends' random numbers.
 * Numbers on the wire are little-endian, as all our hosts are.
 */
#ifndef CC_TRANSPORT_HANDSHAKE_H
#define CC_TRANSPORT_HANDSHAKE_H

#include "base/digest.h"
#include "base/poller.h"
#include "base/rank_set.h"
#include "channel/tcp/address.h"

#define CC_MAGIC "collcomm"
#define CC_ANYBODY UINT32_MAX

struct cc_identity {
	uint8_t tag[16]; /* names the job, and is no secret */
	uint32_t rank;
	uint64_t speaker; /* random: a root can tell that it has reached itself */
	unsigned int nkeys; /* the first also serves for all ranks beyond these */
	struct cc_digest keys[CC_MAX_RANKS]; /* by the rank at the other end */
};

/* The first two fields are the same in every version. */
struct cc_greeting {
	char magic[8];
	uint32_t protocol;
	uint32_t rank;
	uint64_t speaker;
	uint8_t tag[16];
	uint8_t nonce[16];
};

#define CC_RIDER_BYTES 64

/* The dialer's claim, and the listener's answer. One to a wrong claim is zeros. */
struct cc_pledge {
	uint32_t rank;
	uint32_t lane;
	uint8_t nonce[16];
	uint8_t rider[CC_RIDER_BYTES];
	struct cc_digest signature;
};

/* Without a @claim, @pledge is one; otherwise it is the answer to that. */
struct cc_digest cc_sign_pledge(const struct cc_identity *identity,
				const struct cc_greeting *greeting, const struct cc_pledge *claim,
				const struct cc_pledge *pledge);

/* door.c: the end that listens. */

struct cc_visitor {
	TAILQ_ENTRY(cc_visitor) link;
	struct cc_fd socket;
	unsigned int watch;
	uint64_t since;
	size_t got;
	struct cc_greeting greeting;
	struct cc_pledge claim;
};

struct cc_listener {
	struct cc_fd socket;
	unsigned int watch;
};

struct cc_door {
	struct cc_listener *listeners; /* one for each address, all on one port */
	unsigned int nlisteners; /* 0: it is closed */
	const struct cc_identity *identity;
	TAILQ_HEAD(, cc_visitor) visitors; /* the oldest first */
	unsigned int nvisitors;
	unsigned int room; /* for visitors; less while descriptors are short */
	uint64_t resting_until;
	/* It may be NULL, and may load the keys. If it returns false, the visitor is dismissed. */
	bool (*before_proof)(struct cc_door *door, const struct cc_visitor *visitor);
	struct cc_rank_set refused; /* the ranks that wrong claims have named */
	struct in6_addr last_refused; /* where the last of those came from */
};

void cc_door_init(struct cc_door *door, const struct cc_identity *identity);
/* On each of @count addresses, or with none, on all. A *@port of 0 becomes a free one. */
int cc_door_open(struct cc_door *door, const struct in6_addr *addresses, unsigned int count,
		 uint16_t *port);
void cc_door_close(struct cc_door *door);
void cc_door_watch(struct cc_door *door, struct cc_poller *poller);
/* After a poll. An error means that nobody can be let in. */
int cc_door_greet(struct cc_door *door, const struct cc_poller *poller);
/* One that has proved the key, or NULL. It must be given to one of the next two. */
struct cc_visitor *cc_door_next(struct cc_door *door, const struct cc_poller *poller);
/* @rider may be NULL. */
void cc_door_admit(struct cc_door *door, struct cc_visitor *visitor, const void *rider,
		   struct cc_fd *socket);
/* It will try again. */
void cc_door_dismiss(struct cc_door *door, struct cc_visitor *visitor);

/* dialer.c: tries several addresses and ports side by side, and takes the first that is right. */

struct cc_attempt {
	struct cc_fd socket;
	unsigned int watch;
	struct in6_addr address;
	uint16_t port;
	int error; /* of the last try */
	unsigned int tries;
	bool accepted; /* by the kernel at that address, in this try */
	uint64_t due; /* to start, or to be given up */
	size_t got;
	struct cc_greeting greeting;
};

struct cc_dialer {
	const struct cc_identity *identity;
	uint32_t callee;
	bool persistent; /* the callee may not listen yet */
	bool shares_ports; /* with other jobs */
	bool needs_route; /* an address to which there is none is not tried again */
	bool has_many; /* addresses: too many to hold a socket for each */
	bool answered; /* some host has accepted or refused a connection */
	uint64_t since;
	uint64_t until; /* unless it is persistent, it then gives up on silent addresses */
	struct cc_attempt *chosen;
	struct cc_pledge claim;
	struct cc_pledge answer;
	size_t got;
	unsigned int nattempts;
	struct cc_attempt attempts[];
};

enum {
	CC_DIALING,
	CC_GREETED, /* fill in the claim's rider, and call cc_dialer_claim() */
	CC_CONNECTED, /* take the chosen socket */
};

/* NULL if there is no memory. */
struct cc_dialer *cc_dialer_make(const struct cc_identity *identity, uint32_t callee,
				 const struct cc_addresses *addresses, unsigned int nports);
void cc_dialer_free(struct cc_dialer *dialer);
void cc_dialer_watch(struct cc_dialer *dialer, struct cc_poller *poller);
/* One of the above, or an error. -ECONNREFUSED: the callee does not listen any more. */
int cc_dialer_step(struct cc_dialer *dialer, const struct cc_poller *poller);
int cc_dialer_claim(struct cc_dialer *dialer, uint32_t lane);
/* Makes what it has met so far the thread's last error. */
void cc_dialer_explain(const struct cc_dialer *dialer);

#endif
