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
	uint64_t handle; /* not 0: it is pinned instead, and peers map it by this */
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
	const uint8_t *mark; /* of a pinned part: set if its address may have other pages now */
	LIST_ENTRY(cc_window) held; /* among the windows of this process */
	struct cc_window_view *views; /* by rank */
};

/* Whole pages round a buffer that was never registered, which peers may read for now. */
struct cc_loan {
	uint64_t handle; /* 0: none */
	uintptr_t start; /* in the lender's process */
	uint64_t size;
	uint64_t slot; /* a later loan in the same slot replaces it */
};

struct cc_span {
	const char *start;
	size_t size;
};

struct cc_kmod;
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

	/* Holds this rank's part of a window. If @for_others, adds to it how they can get at it. */
	void (*window_hold)(struct cc_transport *transport, struct cc_window *window,
			    bool for_others);
	/* One rank at a time publishes its part; the others import it; it then withdraws it. */
	int (*window_publish)(struct cc_transport *transport, struct cc_window *window);
	int (*window_import)(struct cc_transport *transport, struct cc_window_view *view,
			     const struct cc_window_part *part);
	void (*window_withdraw)(struct cc_transport *transport);
	void (*window_release)(struct cc_transport *transport, struct cc_window *window);

	/* The rest are NULL in a transport that pins nothing. None of them sets the last error. */
	bool (*window_map)(struct cc_transport *transport, struct cc_window_view *view,
			   const struct cc_window_part *part);
	/* Undoes the pinning and the mapping. */
	void (*window_unpin)(struct cc_transport *transport, struct cc_window *window);
	/* Whether a marked part is still the memory at its address. */
	bool (*window_verify)(struct cc_transport *transport, const struct cc_window *window);
	/* Whether some rank's pinned memory may have gone with it, leaving zeros in its place. */
	bool (*pins_lost)(struct cc_transport *transport);

	/* Lends what it can of a call's two buffers. An empty span needs no loan. */
	void (*lend)(struct cc_transport *transport, const struct cc_span spans[2],
		     struct cc_loan loans[2]);
	/*
	 * Returns where @rank's loan starts in this process, or NULL. Sets *@is_new for the first
	 * sight of it. All ranks borrow all loans, their own too, so they agree on which are new.
	 */
	char *(*borrow)(struct cc_transport *transport, unsigned int rank,
			const struct cc_loan *loan, bool *is_new);
	/* After some rank could not borrow: forgets all that was, and lends nothing for a while. */
	void (*forget_loans)(struct cc_transport *transport);
};

struct cc_transport {
	const struct cc_transport_ops *ops; /* NULL until it has memory */
	void *private_data; /* shm's; NULL if the memory is the module's */
	struct cc_kmod *kmod;
	uint64_t pinned_bytes;
	uint64_t pins;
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

/* The memory that @nranks ranks share. */
size_t cc_shared_bytes(unsigned int nranks);
/* Finds the sections of that memory at @base. */
void cc_lay_out(struct cc_transport *transport, char *base);
/* For the rank that made it, before any other comes. */
void cc_start_counters(struct cc_transport *transport, uint32_t origin);
/* Shows this rank as present, and as gone. */
void cc_enter_board(struct cc_transport *transport, const struct cc_host *host);
void cc_leave_board(struct cc_transport *transport);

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
