/* SPDX-License-Identifier: MIT */
/* What a rank's init makes, and shares with all communicators that are made from it. */
#ifndef CC_COMM_CONTEXT_H
#define CC_COMM_CONTEXT_H

#include <pthread.h>

#include "base/locality.h"
#include "channel/transport.h"

struct cc_kmod_domain;
struct cc_relay;

/* It does not change after its init, so communicators in different threads need no lock for it. */
struct cc_context {
	unsigned int users;
	uint64_t name; /* the same on all of its ranks, and no other context's */
	struct cc_segment *segment; /* NULL: the arena is the module's */
	struct cc_kmod_domain *domain; /* NULL: the module is off */
	struct cc_control *control; /* with the network; NULL: all ranks are on this host */
	pthread_mutex_t relay_lock;
	struct cc_relay *relay; /* under that lock: see window/relay.h */
	unsigned int nranks;
	struct cc_context_rank {
		struct cc_locality locality; /* a host's id is its first rank */
		uint16_t seat; /* if it is on this host */
	} ranks[];
};

/* NULL if there is no memory. */
struct cc_context *cc_context_create(unsigned int nranks);
/* These two take what the init's @transport has got: by the meeting, and then from the module. */
void cc_context_note_hosts(struct cc_context *context, const struct cc_transport *transport);
void cc_context_hold(struct cc_context *context, const struct cc_transport *transport);

struct cc_context *cc_context_get(struct cc_context *context);
/* It takes NULL. */
void cc_context_put(struct cc_context *context);

#endif
