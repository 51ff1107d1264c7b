/* SPDX-License-Identifier: MIT */
/*
 * The direct plan of one group, by hand, for small calls. It sends and expects just the messages
 * that the executor would, so the other ranks may be running that. It is inlined, so that each
 * collective gets a short form.
 */
#ifndef CC_COLLECTIVE_FUSED_H
#define CC_COLLECTIVE_FUSED_H

#include "base/bytes.h"
#include "collective/call.h"
#include "collective/diagnosis.h"
#include "collective/executor.h"
#include "collective/turn.h"
#include "comm/wait.h"
#include "reduce/fpmode.h"

struct cc_fused {
	struct cc_comm *comm;
	const struct cc_call *call;
	struct cc_shape shape;
	size_t bytes; /* of a block */
	bool inlined;
};

static __always_inline bool cc_may_fuse(const struct cc_comm *comm, const struct cc_call *call,
					struct cc_shape shape)
{
	return call->count << call->shift[CC_OUT] <
	       READ_ONCE(comm->executor->fused_below[shape.pattern][call->arithmetic]);
}

static __always_inline char *cc_fused_block(struct cc_fused fused, enum cc_side side,
					    unsigned int peer)
{
	return cc_displace(fused.call->buffer[side],
			   cc_block_for(fused.shape, side, peer) * fused.bytes);
}

static __always_inline void cc_copy_fused(struct cc_fused fused, char *to, const char *from)
{
	if (fused.inlined)
		cc_copy_few(to, from, fused.bytes);
	else
		memcpy(to, from, fused.bytes);
}

/* The plan gives its slots to the peers in this order. */
static __always_inline unsigned int cc_fused_peer(const struct cc_transport *transport,
						  unsigned int slot)
{
	unsigned int peer = transport->rank + slot + 1;

	return peer < transport->nranks ? peer : peer - transport->nranks;
}

static __always_inline void cc_post_fused(struct cc_fused fused)
{
	struct cc_transport *transport = &fused.comm->transport;
	struct cc_slots *slots = &fused.comm->executor->slots;
	unsigned int npeers = transport->nranks - 1;
	size_t sent = 0;

	for (unsigned int slot = 0; slot < npeers; slot++) {
		unsigned int peer = cc_fused_peer(transport, slot);
		struct cc_slot_pair *pair = &slots->planes->pairs[peer];
		char *data = fused.inlined ? pair->out->data : slots->planes->held[slot];

		if (cc_flows(fused.shape, transport->rank, peer)) {
			/* Stores would take their lines back from the peer one after another. */
			for (size_t at = 0; !fused.inlined && at < min_size(fused.bytes, CC_KIB);
			     at += CC_LINE)
				prefetchw(data + at);
			cc_copy_fused(fused, data, cc_fused_block(fused, CC_IN, peer));
			sent += fused.bytes;
		}
		if (!fused.inlined)
			cc_give_slot(slots, pair, data);
		cc_post(pair, &fused.call->signature);
	}
	cc_fence_rings();
	for (unsigned int slot = 0; slot < npeers; slot++) {
		unsigned int peer = cc_fused_peer(transport, slot);

		__builtin_prefetch(slots->planes->pairs[peer].in);
		cc_wake_if_waiting(transport, peer);
	}
	cc_tally(fused.comm->counters.staged_bytes, sent);
}

/* Sets @sources by rank. Returns 0 or an error. */
static __always_inline int cc_await_fused(struct cc_fused fused, const void **sources)
{
	struct cc_comm *comm = fused.comm;
	struct cc_slots *slots = &comm->executor->slots;
	struct cc_obstacles obstacles;
	size_t received = 0;

	cc_obstacles_init(&obstacles, &cc_collective_diagnosis, comm->timeout_ms);
	for (unsigned int slot = comm->transport.nranks - 1; slot--;) {
		unsigned int peer = cc_fused_peer(&comm->transport, slot);
		size_t bytes = cc_flows(fused.shape, peer, comm->transport.rank) ? fused.bytes : 0;
		struct cc_slot_pair *pair = &slots->planes->pairs[peer];
		const struct cc_header *header;
		uint32_t seen;

		while (!cc_poll(pair, &seen)) {
			int err;

			obstacles.count = 0;
			obstacles.announced = pair->expected;
			obstacles.announced_bytes = fused.inlined || bytes > CC_FUSED_BYTES ? 0 :
											      bytes;
			cc_block_on(&obstacles, &pair->in->stamp, seen, peer);
			err = cc_wait(comm, &obstacles);
			if (unlikely(err))
				return err;
		}
		header = cc_take(pair);
		if (unlikely(!cc_same_call(&header->signature, &fused.call->signature)))
			return cc_fail_disagreement(comm, &fused.call->signature, peer,
						    &header->signature);
		sources[peer] = header->data;
		if (!fused.inlined) {
			slots->planes->held[slot] = slots->base + header->slot;
			sources[peer] = slots->planes->held[slot];
			cc_prefetch(sources[peer], bytes);
		}
		received += bytes;
	}
	cc_tally(comm->counters.peer_bytes, received);
	return 0;
}

/* Follows cc_post_fused(). */
static __always_inline int cc_finish_fused(struct cc_fused fused)
{
	struct cc_comm *comm = fused.comm;
	unsigned int me = comm->transport.rank, n = comm->transport.nranks;
	char *input = cc_fused_block(fused, CC_IN, me), *output = cc_fused_block(fused, CC_OUT, me);
	unsigned int nterms = cc_count_terms(fused.shape, me, n);
	bool folds = cc_has(fused.shape, CC_FOLDS);
	const void *sources[CC_MAX_TEAM];
	void *destination = output;
	struct cc_fold fold;
	int err;

	/* What needs no peer is done while the headers are on their way. */
	cc_enter_call(comm, &fused.call->signature);
	sources[me] = input;
	if (folds)
		fold = (struct cc_fold){ sources, &destination,	    fused.call->count, nterms,
					 1,	  .divisor = nterms };
	/* In place, a root's data may be read-only. */
	else if (cc_flows(fused.shape, me, me) && output != input)
		cc_copy_fused(fused, output, input);
	err = cc_await_fused(fused, sources);
	if (unlikely(err))
		return err;
	if (folds && cc_uses(fused.shape, CC_OUT, me))
		cc_fold_in_default_mode(fused.call->fold, &fold);
	for (unsigned int peer = 0; !folds && peer < n; peer++)
		if (peer != me && cc_flows(fused.shape, peer, me))
			cc_copy_fused(fused, cc_fused_block(fused, CC_OUT, peer), sources[peer]);
	WRITE_ONCE(comm->counters.last_algorithm,
		   cc_algorithm_number(CC_NAME_ONE_SHOT,
				       fused.bytes <= CC_FUSED_BYTES ? CC_FUSED : CC_STAGED));
	cc_end_turn(comm);
	return 0;
}

static __always_inline int cc_run_fused(struct cc_fused fused)
{
	cc_post_fused(fused);
	return cc_finish_fused(fused);
}

/* A whole even call that has its turn. */
static __always_inline int cc_execute_fused(struct cc_comm *comm, const struct cc_call *call,
					    struct cc_shape shape)
{
	size_t bytes = call->count << call->shift[CC_IN];

	if (bytes <= CC_INLINE_BYTES)
		return cc_run_fused((struct cc_fused){ comm, call, shape, bytes, true });
	return cc_run_fused((struct cc_fused){ comm, call, shape, bytes, false });
}

#endif
