/* SPDX-License-Identifier: MIT */
/*
 * What joins a rank to its peers on one host. Data and doorbells are loads and stores to memory
 * that the transport has mapped; all that enters the kernel is in its table of operations.
 */
#ifndef CC_TRANSPORT_TRANSPORT_H
#define CC_TRANSPORT_TRANSPORT_H

#include <sys/queue.h>

#include "transport/board.h"

#define CC_LITTLE_BYTES 32
#define CC_MAIL_BYTES 320
/* Each rank has doorbells and staging slots for this many planes. */
#define CC_LANES 2
/* Each rank has two boards, for what all its peers read during a call. */
#define CC_NOTICE_BYTES (65 * CC_KIB)

/* One rank's header for one peer. The stamp is a doorbell, in one line with a little data. */
struct cc_mail {
	struct cc_signature signature;
	uint32_t stamp;
	uint32_t unused;
	char little[CC_LITTLE_BYTES];
	char data[CC_MAIL_BYTES]; /* for more: loads that straddle two missing lines are slow */
} __aligned(CC_APART);

/* From one rank to another. */
struct cc_bells {
	uint32_t lane[CC_LANES];
} __aligned(CC_APART);

/* What a rank tells its peers of its part of a window. */
struct cc_window_part {
	char *address; /* in its own process */
	uint64_t size;
	uint64_t offset; /* in the memory that it will publish */
	uint64_t publishes;
};

struct cc_window_view {
	char *base;
	size_t size;
	void *mapping;
	size_t mapping_size;
};

struct cc_window {
	uint64_t id; /* from 1, the same on all ranks, and never reused */
	bool reachable; /* every rank has a view of every part */
	struct cc_window_part own;
	int fd; /* of the memory that this rank publishes */
	LIST_ENTRY(cc_window) held; /* among the windows of this process */
	struct cc_window_view *views; /* by rank */
};

struct cc_transport;

struct cc_transport_ops {
	const char *name;
	/* Returns once this rank's sleep flag is not @token, after @ns, or for no reason. */
	void (*sleep)(struct cc_transport *transport, uint32_t token, uint64_t ns);
	void (*wake)(struct cc_transport *transport, unsigned int peer);
	/* Marks the members that have died. */
	void (*probe)(struct cc_transport *transport);
	/* Frees all. In a forked child it touches nothing of the parent's. */
	void (*leave)(struct cc_transport *transport);

	/* Holds this rank's part of a window, and adds to it how peers can get at it. */
	void (*window_hold)(struct cc_window *window);
	/* One rank at a time publishes its part; the others import it; it then withdraws it. */
	int (*window_publish)(struct cc_transport *transport, struct cc_window *window);
	int (*window_import)(struct cc_transport *transport, struct cc_window_view *view,
			     const struct cc_window_part *part);
	void (*window_withdraw)(struct cc_transport *transport);
	void (*window_release)(struct cc_transport *transport, struct cc_window *window);
};

struct cc_transport {
	const struct cc_transport_ops *ops; /* NULL until it has memory */
	void *private_data;
	uint64_t process; /* the token of the process that made it */
	unsigned int rank;
	unsigned int nranks;

	struct cc_board *board;
	struct cc_mail *mail; /* nranks * (nranks + 1) */
	struct cc_bells *bells; /* [from][to] */
	char *notices; /* [rank][2] */
	char *slots; /* for each lane, nranks * (nranks + 1) */
	size_t slot_bytes;
	size_t slot_stride;
	size_t lane_stride;
	size_t shared_bytes;
};

static inline struct cc_member *cc_member(const struct cc_transport *transport, unsigned int rank)
{
	return &transport->board->members[rank];
}

static inline bool cc_same_process(const struct cc_transport *transport, unsigned int rank)
{
	return cc_member(transport, rank)->process == transport->process;
}

/* Wakes @peer if it sleeps for this rank's sake. The caller has rung it, and then fenced. */
static inline void cc_wake_if_waiting(struct cc_transport *transport, unsigned int peer)
{
	uint32_t *sleeping = &cc_member(transport, peer)->sleeping;
	uint32_t token = READ_ONCE(*sleeping);

	if (likely(token == CC_AWAKE))
		return;
	if ((token == transport->rank + 1 || token == CC_AWAITS_ANY) && xchg(sleeping, CC_AWAKE))
		transport->ops->wake(transport, peer);
}

/* After news on the board. */
void cc_wake_all(struct cc_transport *transport);

/*
 * Tells all ranks of a failure, unless they know one that is no later. @text, if not NULL, explains
 * it; a rank gives one at most once. Returns the failure that stands.
 */
uint64_t cc_post_failure(struct cc_transport *transport, uint64_t failure, const char *text);

/* Makes a posted failure the thread's last error, and returns it. */
int cc_recall_failure(const struct cc_transport *transport, uint64_t failure);

/* Explains that the @missing ranks never came, and returns -ETIMEDOUT. */
int cc_explain_absence(const bool *missing, unsigned int nranks, int timeout_ms);

#endif
