/* SPDX-License-Identifier: MIT */
/*
 * What the board is to one host. Each rank keeps sockets to a few neighbours, and whenever it knows
 * more, tells them all that it knows. So no news overtakes its cause, and none needs a receipt.
 * The neighbours form a ring, which closes over ranks that have gone, and a tree, which is quicker.
 */
#ifndef CC_TRANSPORT_NEWS_H
#define CC_TRANSPORT_NEWS_H

#include "channel/transport.h"

/* A timeout says where this many of the late ranks were. */
#define CC_LATE_RANKS_DETAILED 3

/* Where a rank is in its collectives. Only neighbours hear it. Numbers count calls from 1. */
struct cc_standing {
	struct cc_signature waiting; /* the last call in which it waited long */
	uint64_t waiting_number;
	struct cc_signature refused;
	uint64_t first_refused; /* of its last run of refusals */
	uint64_t last_refused;
};

/* Asked by a rank whose timeout has run out. */
struct cc_roll_call {
	uint32_t called;
	uint32_t turn;
	struct cc_rank_set answered;
	struct cc_rank_set arrived;
	struct cc_latecomer {
		uint64_t rank_plus_one;
		struct cc_signature last;
	} late[CC_LATE_RANKS_DETAILED]; /* the lowest */
};

/* See health/census.h. */
struct cc_census {
	uint32_t number;
	struct cc_rank_set held_up;
};

struct cc_news {
	uint64_t failure;
	char failure_text[CC_ERROR_MAX];
	struct cc_rank_set left;
	struct cc_rank_set dead;
	struct cc_rank_set closing;
	/* A rank that has gone or is closing, if any, and a turn that it cannot have got beyond. */
	uint32_t missed_plus_one;
	uint32_t last_turn;
	struct cc_roll_call roll_call;
	struct cc_census census;
	struct cc_standing standing;
	struct cc_closing for_neighbour; /* each gets its own */
};

struct cc_neighbour {
	struct cc_news incoming;
	struct cc_news outgoing;
	struct cc_standing standing;
	size_t got;
	size_t sent;
	uint64_t edition; /* of @outgoing */
};

struct cc_gossip {
	struct cc_news news;
	uint64_t edition;
	uint64_t spread_edition;
	struct cc_rank_set dialed;
	struct cc_rank_set visited;
	struct cc_rank_set mourned; /* this rank has heard of their deaths */
};

struct cc_net;
struct cc_wire;

/* For the network's own use. The lock is held, or there is no thread. */
int cc_gossip_start(struct cc_net *net);
bool cc_gossip_may_visit(struct cc_net *net, unsigned int peer);
/* Whether a neighbour that dials this rank in init has yet to come. */
bool cc_gossip_awaits_visit(const struct cc_net *net);
int cc_gossip_meet(struct cc_net *net, struct cc_wire *wire);
void cc_gossip_listen(struct cc_net *net, struct cc_wire *wire);
void cc_gossip_mourn(struct cc_net *net, unsigned int peer);
/* For the reason in the thread's last error. */
void cc_gossip_fail(struct cc_net *net, int err);
void cc_gossip_spread(struct cc_net *net);
void cc_gossip_leave(struct cc_net *net);

/* Any thread may call the rest. Those that tell something have sent it when they return. */

/* After a failure has gone on the board. */
void cc_net_tell(struct cc_net *net);
void cc_net_tell_waiting(struct cc_net *net, const struct cc_signature *call, uint64_t number);
void cc_net_tell_refusal(struct cc_net *net, const struct cc_signature *call, uint64_t number);
void cc_net_tell_closing(struct cc_net *net, uint32_t last_turn);
/* Merges it with the one that is known. */
void cc_net_tell_census(struct cc_net *net, const struct cc_census *census);

/* Makes @peer a neighbour, if it is none yet. */
void cc_net_befriend(struct cc_net *net, unsigned int peer);
bool cc_net_is_closing(const struct cc_net *net, unsigned int peer);
struct cc_census cc_net_census(struct cc_net *net);
bool cc_net_has_gone(const struct cc_net *net, unsigned int peer);
/* It counts as present until its last put has landed. */
enum cc_presence cc_net_presence(const struct cc_net *net, unsigned int peer);
/* A rank that has gone without finishing @turn, or is closing without having queued it; or -1. */
int cc_net_find_missed(struct cc_net *net, uint32_t turn);
/* A neighbour that has refused this call or waits in another, or -1. */
int cc_net_find_dissent(struct cc_net *net, const struct cc_signature *call, uint64_t number,
			struct cc_standing *standing);
/* Waits a moment for the answers. */
struct cc_roll_call cc_net_call_roll(struct cc_net *net, uint32_t turn);

#endif
