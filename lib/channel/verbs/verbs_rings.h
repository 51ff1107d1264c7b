/* SPDX-License-Identifier: MIT */
/*
 * One end of a connection. Each end has a ring that the other fills by RDMA WRITE with immediate
 * data. That word is the doorbell: it says how many bytes came, and gives credit for the room and
 * the receives that its sender has free again.
 */
#ifndef CC_CHANNEL_VERBS_RINGS_H
#define CC_CHANNEL_VERBS_RINGS_H

#include "base/error.h"
#include "channel/verbs/verbs_ports.h"

#define CC_VERBS_MIN_RING (4 * CC_KIB)
#define CC_VERBS_MAX_RING (256 * CC_KIB)
/* A write may run this far past the ring's end, so that a small message is never cut in two. */
#define CC_VERBS_OVERHANG (4 * CC_KIB)
#define CC_VERBS_MAX_INLINE 256
#define CC_VERBS_SEND_DEPTH 64
#define CC_VERBS_RECEIVE_DEPTH 128

/*
 * Doorbells without data need no credit, and these receives are kept for them. One is the greeting.
 * Any other returns at least half of the ring or half of the receives, which cannot be used again
 * before it has been taken: so at most two of each kind are on their way.
 */
#define CC_VERBS_SPARE_RECEIVES 5

/* The doorbell's fields. Room is counted in grains, of which a ring has 64. */
#define CC_VERBS_GRAINS 64
#define CC_VERBS_LENGTH_BITS 18
#define CC_VERBS_GRAIN_BITS 7

struct cc_verbs_buffer {
	char *base;
	size_t size; /* a power of two, without the overhang */
	size_t mapped;
	struct ibv_mr *mr;
};

/* Positions in streams and queues count from the start, and never wrap. */
struct cc_verbs_pair {
	struct ibv_qp *qp;
	struct ibv_cq *cq;
	bool may_post; /* the peer is known to be connected */
	int error;
	uint64_t events; /* completions of any kind */

	/* The send queue. A request's id is the value of @posted after it. */
	unsigned int send_depth;
	size_t max_inline, max_message;
	uint64_t posted, signaled, completed;
	uint64_t last_with_data;

	/* Where requests that are not inline keep their data until they complete. */
	struct cc_verbs_buffer staging;
	uint64_t staged, staged_at_signal, unstaged;
	uint64_t staged_after[CC_VERBS_SEND_DEPTH]; /* by id */

	/* The peer's ring. */
	struct {
		uint64_t address;
		uint32_t key;
		size_t size;
		uint64_t sent, credited;
		unsigned int receives, free_receives;
	} out;

	/* Ours. Its receives leave out the spare ones, as the peer's do. */
	struct {
		struct cc_verbs_buffer ring;
		uint64_t arrived, consumed, credited;
		unsigned int receives, owed_receives;
	} in;

	struct cc_verbs *verbs;
	const struct cc_verbs_port *port;
	const struct ibv_gid_entry *gid;
	unsigned int plane;
	uint32_t first_psn;
	struct ibv_comp_channel *channel;
	struct cc_fd channel_fd;
	bool cause_known; /* @error is more than a flushed request */
	struct cc_saved_error explanation;
};

#endif
