/* SPDX-License-Identifier: MIT */
/*
 * The fused one-shot plan, by hand. Its Memcpy and Notify Record are the posting of the headers,
 * and its Notify Wait is their check. It is inlined, so that each collective gets a short form.
 */
#ifndef CC_EXEC_FUSED_H
#define CC_EXEC_FUSED_H

#include "collective/header.h"
#include "collective/run.h"
#include "reduce/fpmode.h"

struct cc_fused {
	struct cc_comm *comm;
	const struct cc_call *call;
	struct cc_shape shape;
	bool listed; /* its blocks are those in cc_comm.blocks, and not the call's whole ones */
};

static inline struct cc_fused cc_fused_of(const struct cc_run *run)
{
	return (struct cc_fused){ run->comm, run->call, run->call->shape, true };
}

static __always_inline struct cc_block cc_fused_block(struct cc_fused fused, enum cc_side side,
						      unsigned int peer)
{
	const struct cc_call *call = fused.call;
	size_t block = cc_block_for(fused.shape, side, peer);

	if (fused.listed)
		return fused.comm->blocks[side][block];
	return (struct cc_block){ cc_displace(call->buffer[side],
					      block * call->count << call->shift[side]),
				  call->count };
}

static __always_inline size_t cc_fused_bytes_from(struct cc_fused fused, unsigned int peer)
{
	if (!cc_flows(fused.shape, peer, fused.comm->transport.rank))
		return 0;
	return cc_fused_block(fused, CC_OUT, peer).count << fused.call->shift[CC_IN];
}

static __always_inline void cc_copy_fused(char *to, const char *from, size_t bytes)
{
	if (cc_bytes_beyond_header(bytes))
		memmove(to, from, bytes);
	else
		cc_copy_few(to, from, bytes);
}

static __always_inline void cc_prepare_fold(struct cc_fused fused, struct cc_fold *fold,
					    size_t phase)
{
	struct cc_comm *comm = fused.comm;
	unsigned int me = comm->transport.rank;
	unsigned int n = cc_count_terms(fused.shape, me, comm->transport.nranks);
	struct cc_block output = cc_fused_block(fused, CC_OUT, me);

	for (unsigned int rank = 0; rank < n; rank++)
		comm->sources[rank] = cc_data_from(comm, rank, cc_fused_bytes_from(fused, rank));
	comm->sources[me] = cc_fused_block(fused, CC_IN, me).start;
	comm->destinations[0] = output.start;
	*fold = (struct cc_fold){
		.src = comm->sources,
		.dst = comm->destinations,
		.count = output.count,
		.nsrc = n,
		.ndst = 1,
		.divisor = n,
		.scales = comm->scales,
		.period = fused.call->period,
		.phase = phase,
	};
}

/* What needs no peer is done while the headers are on their way. */
static __always_inline void cc_start_fused(struct cc_fused fused, struct cc_fold *fold,
					   size_t phase)
{
	struct cc_comm *comm = fused.comm;
	unsigned int me = comm->transport.rank;
	size_t sent = 0, received = 0, most = 0;

	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++) {
		struct cc_block block = cc_fused_block(fused, CC_IN, peer);
		size_t bytes = block.count << fused.call->shift[CC_IN];

		if (peer == me)
			continue;
		if (!cc_flows(fused.shape, me, peer))
			bytes = 0;
		cc_post_header(comm, peer, &fused.call->signature, block.start, bytes);
		sent += bytes;
		received += cc_fused_bytes_from(fused, peer);
		most = max_size(most, cc_fused_bytes_from(fused, peer));
	}
	cc_announce_headers(comm, &fused.call->signature, most);
	cc_tally(comm->staged_bytes, sent);
	cc_tally(comm->peer_bytes, received);
	if (!cc_flows(fused.shape, me, me) && !cc_has(fused.shape, CC_FOLDS))
		return;
	if (cc_has(fused.shape, CC_FOLDS))
		cc_prepare_fold(fused, fold, phase);
	/* In place, a root's data may be read-only. */
	else if (cc_fused_block(fused, CC_OUT, me).start != cc_fused_block(fused, CC_IN, me).start)
		cc_copy_fused(cc_fused_block(fused, CC_OUT, me).start,
			      cc_fused_block(fused, CC_IN, me).start,
			      cc_fused_bytes_from(fused, me));
}

/* *@next counts the headers that have been checked. */
static __always_inline int cc_step_fused(struct cc_fused fused, const struct cc_fold *fold,
					 unsigned int *next, struct cc_obstacles *obstacles)
{
	struct cc_comm *comm = fused.comm;
	int err = cc_check_headers(comm, &fused.call->signature, next, obstacles);

	if (err == CC_BLOCKED) {
		obstacles->announced = cc_mail_from(comm, *next)->data;
		obstacles->announced_bytes =
			cc_bytes_beyond_header(cc_fused_bytes_from(fused, *next));
	}
	if (err || !cc_uses(fused.shape, CC_OUT, comm->transport.rank))
		return err;
	if (cc_has(fused.shape, CC_FOLDS)) {
		cc_fold_in_default_mode(fused.call->fold, fold);
		return 0;
	}
	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++) {
		size_t bytes = cc_fused_bytes_from(fused, peer);

		if (peer != comm->transport.rank)
			cc_copy_fused(cc_fused_block(fused, CC_OUT, peer).start,
				      cc_data_from(comm, peer, bytes), bytes);
	}
	return 0;
}

/* A whole even call, from its headers to the end of its turn. */
static __always_inline int cc_execute_fused(struct cc_comm *comm, const struct cc_call *call,
					    struct cc_shape shape)
{
	struct cc_fused fused = { comm, call, shape, false };
	struct cc_obstacles obstacles;
	unsigned int next = 0;
	struct cc_fold fold;
	int err;

	cc_start_fused(fused, &fold, 0);
	cc_obstacles_init(&obstacles, &cc_collective_diagnosis, comm->timeout_ms);
	err = cc_step_to_end(comm, &obstacles, cc_step_fused(fused, &fold, &next, &obstacles));
	if (unlikely(err))
		return err;
	WRITE_ONCE(comm->last_algorithm, &cc_algorithms[CC_ONE_SHOT_FUSED]);
	cc_end_exchange(comm);
	cc_end_turn(comm);
	return 0;
}

#endif
