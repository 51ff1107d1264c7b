/* SPDX-License-Identifier: MIT */
/*
 * What joins a rank to its peers on other hosts. Data moves over wires, in whichever thread drives
 * the communicator. A thread of the network's own makes the connections, lands puts, passes on the
 * news, and stirs a driver that has gone to sleep.
 */
#ifndef CC_TRANSPORT_NET_H
#define CC_TRANSPORT_NET_H

#include <pthread.h>

#include "channel/tcp/connector.h"
#include "channel/tcp/listener.h"
#include "channel/tcp/keepalive.h"
#include "health/net_liveness.h"
#include "health/news.h"
#include "channel/verbs/verbs.h"

/* A pair's wires, as one of the two sees them. Each of the last four carries one direction. */
enum cc_wire_kind {
	CC_PLANE_WIRE, /* and one more for each further lane */
	CC_MESSAGES_OUT = CC_LANES,
	CC_MESSAGES_IN,
	CC_PUTS_OUT,
	CC_PUTS_IN,
	CC_WIRE_KINDS,
	CC_NEWS_WIRE = CC_WIRE_KINDS, /* a socket to a neighbour, of which a pair may have two */
};

enum cc_wire_state {
	CC_AWAITED, /* the peer will dial */
	CC_DIALED,
	CC_OPEN,
	CC_CLOSED,
};

/* What precedes a put's data, or follows it if that was written directly. */
struct cc_put_frame {
	uint64_t window;
	uint64_t offset;
	uint64_t bytes;
	uint32_t slot;
	uint16_t context;
	int16_t signal;
};

/* A stream of bytes. It lasts as long as its network. */
struct cc_wire {
	uint32_t state;
	uint16_t peer;
	uint16_t kind;
	struct cc_fd socket;
	struct cc_verbs_pair *pair; /* instead */

	/* These are its user's, once it is open or closed. */
	int error;
	uint64_t error_time;
	char *cause;
	const void *writer; /* of a put that is partly sent */
	bool unflushed;
	struct cc_put_frame frame; /* that is landing */
	size_t frame_bytes;
	bool owes_ack;

	/* These are under the network's lock. */
	LIST_ENTRY(cc_wire) link;
	struct cc_connector *connector;
	struct cc_neighbour *neighbour;
	int armed_fd;
	short armed;
	bool watched;
	unsigned int watch;
	struct cc_silence silence;
	bool acknowledged; /* at once, because its peer has gone */
};

struct cc_net_peer {
	struct in6_addr likely; /* at which some rank has reached its host; or zeros */
	bool reached; /* by this rank, so no other address is tried */
	uint16_t port;
	uint16_t host; /* its first rank */
	struct cc_wire *wires[CC_WIRE_KINDS];
};

/* Lands some of what has come. Returns whether there was anything. */
typedef bool (*cc_land_fn)(void *arg, struct cc_wire *wire);

struct cc_net {
	struct cc_transport *transport;
	struct cc_identity identity;
	void *keys; /* whatever the identity needs; it is freed with the network */
	struct cc_verbs *verbs; /* NULL: the wires are sockets */
	struct cc_uring *uring; /* the driver's */
	bool allows_tcp; /* all ranks do, so a wire that cannot be a queue pair is a socket */
	unsigned int nhosts;
	uint64_t process;
	uint8_t *addresses; /* of each rank, packed */
	size_t address_bytes; /* for each */
	struct in6_addr
		working; /* of this host, as set-up has found; the parts of a split offer it */
	int timeout_ms; /* for a drain at exit */

	/* These are under the process lock. */
	LIST_ENTRY(cc_net) live;
	bool listed;
	bool held_by_exit;

	/* Any thread may read these. */
	uint64_t requests;
	uint64_t bytes;
	uint64_t nwires;

	pthread_mutex_t lock;
	LIST_HEAD(, cc_wire) wires;
	struct cc_listener listener;
	struct cc_gossip gossip;
	struct cc_liveness liveness;
	cc_land_fn land;
	void *land_arg;
	struct cc_fd kick;
	pthread_t thread;
	bool running;
	bool leaving;
	bool stopping;
	struct cc_poller poller;
	struct cc_net_peer peers[];
};

/*
 * Set-up, in this order. Open listens, and gives this rank's addresses, with @favourite first if it
 * may be. The caller then fills in the identity, the peers and their addresses, and drops the verbs
 * if they are not to be used.
 */
int cc_net_open(struct cc_net **net, unsigned int rank, unsigned int nranks, bool wants_verbs,
		const struct in6_addr *favourite, struct cc_addresses *own);
void cc_net_drop_verbs(struct cc_net *net);
/* For a rank that has entered its board. Returns once its neighbours have answered. */
int cc_net_start(struct cc_net *net, struct cc_transport *transport, const struct cc_cpus *cpus,
		 int timeout_ms);
/* One at which a connection with another host has worked; or zeros. */
struct in6_addr cc_net_working_address(struct cc_net *net);
/* Another rank has said that of itself. */
void cc_net_suggest_address(struct cc_net *net, unsigned int peer, const struct in6_addr *address);
void cc_net_accept_puts(struct cc_net *net, cc_land_fn land, void *arg);
/* Leaves, if this rank has not yet. Nothing lands afterwards. */
void cc_net_close(struct cc_net *net);

/* net_drain.c. The first two take NULL for a network. */

/* Tells the others that this rank has left. Returns false if the network is not running here. */
bool cc_net_leave(struct cc_net *net);
/*
 * Leaves, and waits until every peer has all that was sent to it or has gone. It is an error if
 * none takes anything for @timeout_ms, or if the host of one is lost.
 */
int cc_net_drain(struct cc_net *net, int timeout_ms);
/* The process will do that if it exits before this rank has left. */
void cc_net_drain_at_exit(struct cc_net *net);

size_t cc_net_private_bytes(const struct cc_net *net);

static inline const char *cc_net_name(const struct cc_net *net)
{
	return net->verbs ? "verbs" : "tcp";
}

/* Makes its thread look at everything again. */
void cc_net_kick(struct cc_net *net);
void *cc_net_serve(void *net);
/* The lock is held. NULL if there is no memory. */
struct cc_connector *cc_net_make_connector(const struct cc_net *net, unsigned int peer);

/* wire.c */

#define CC_MAX_TRANSFERS 16
#define CC_MAX_PIECES 8

struct cc_transfer {
	struct cc_wire *wire;
	bool receives;
	unsigned int npieces;
	struct iovec pieces[CC_MAX_PIECES]; /* not all empty */
	size_t moved;
};

/* The lock is held. These return NULL if there is no memory. */
struct cc_wire *cc_wire_make(struct cc_net *net, unsigned int peer, enum cc_wire_kind kind,
			     bool dials);
/* It starts to connect at its first use, and moves nothing until it has. */
struct cc_wire *cc_net_wire(struct cc_net *net, unsigned int peer, enum cc_wire_kind kind);
/* Records the first error, which the thread's last error explains. */
void cc_wire_fail(struct cc_wire *wire, int err);

static inline enum cc_wire_state cc_wire_state(const struct cc_wire *wire)
{
	/* Pairs with the release in cc_wire_set_state(). */
	return smp_load_acquire(&wire->state);
}

static inline void cc_wire_set_state(struct cc_wire *wire, enum cc_wire_state state)
{
	/* Hands it to its user. Pairs with the acquire in cc_wire_state(). */
	smp_store_release(&wire->state, state);
}

/* 0 as long as it may yet move something. */
static inline int cc_wire_error(const struct cc_wire *wire)
{
	return cc_wire_state(wire) >= CC_OPEN ? wire->error : 0;
}

/* Moves what it can at once. Only the driver gives more than one. */
void cc_net_move(struct cc_net *net, struct cc_transfer *transfers, unsigned int count);
/* Into a window, if the wire is a queue pair. Returns the bytes that it took. */
size_t cc_wire_write(struct cc_wire *wire, const void *from, size_t bytes,
		     const struct cc_verbs_region *own, uint64_t to, uint32_t key);
/* Whether what was sent no longer needs this process: its kernel has it, or the peer's card. */
bool cc_wire_flush(struct cc_net *net, struct cc_wire *wire);
/* If the next move gets nowhere, this rank will be stirred when another is worth trying. */
void cc_wire_arm(struct cc_net *net, struct cc_wire *wire, bool receives);

#endif
