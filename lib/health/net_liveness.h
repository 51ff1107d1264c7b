/* SPDX-License-Identifier: MIT */
/* Finds hosts that have fallen silent. The network's thread does this, with the lock held. */
#ifndef CC_TRANSPORT_NET_LIVENESS_H
#define CC_TRANSPORT_NET_LIVENESS_H

#include "base/rank_set.h"

struct cc_net;
struct cc_wire;

/* For one socket. Both start as zeros. */
struct cc_silence {
	uint32_t segments; /* that had come at the last check */
	unsigned int checks; /* in a row that found no more */
};

struct cc_liveness {
	uint64_t next_check;
	/* While some host is suspect: for each that has not answered, at its first rank. */
	struct cc_connector **probes;
};

void cc_liveness_watch(struct cc_net *net);
/* After a poll. */
void cc_liveness_check(struct cc_net *net);
/* Ends the communicator because @peer's host is silent, unless that rank has gone anyway. */
void cc_liveness_lose(struct cc_net *net, unsigned int peer);
/*
 * For a new neighbour that never answered. It may have left unheard, and its network with it, so it
 * only counts as dead: that fails the ranks that need it, and lets the rest read what it sent.
 */
void cc_liveness_skip(struct cc_net *net, unsigned int peer);
/* Whether it has been silent for half of the time after which its host is lost. */
bool cc_wire_is_suspect(const struct cc_wire *wire);
void cc_liveness_stop_probing(struct cc_net *net);

#endif
