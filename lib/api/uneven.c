// SPDX-License-Identifier: MIT
/* The collectives with a count for each rank. */
#include <stdlib.h>

#include "api/collective.h"

/* A call with no more blocks than this allocates nothing to check them. */
#define FEW_BLOCKS 128

struct block {
	uintptr_t start;
	uintptr_t end;
	unsigned int index;
	enum cc_side side;
};

static const char *const side_names[] = { "send", "recv" };

/* Sets the side's span. It is @ascending if each block starts after the one before has ended. */
static int measure(struct cc_uneven *uneven, const struct cc_call *call, enum cc_side side,
		   unsigned int nranks, bool *ascending)
{
	unsigned int nblocks = cc_count_blocks(call->shape, side, nranks);
	size_t end = 0, *span = &uneven->span[side];

	*ascending = true;
	for (unsigned int block = 0; block < nblocks; block++) {
		size_t count = cc_block_count(call, side, block);
		size_t offset = cc_block_offset(call, side, block, end);

		if (!count)
			continue;
		if (!cc_fits(offset, count, CC_MAX_COUNT))
			return cc_error(-EINVAL,
					"block %u of %s has %zu elements from %zu on; it must end by 2^48",
					block, side_names[side], count, offset);
		*ascending &= offset >= *span;
		end = offset + count;
		*span = max_size(*span, end);
	}
	return cc_check_buffer(side_names[side], call->buffer[side], *span, call->shift[side]);
}

/*
 * Lists the blocks that are not empty, and returns how many. An input that starts where this rank's
 * own output does is in place, and is left out.
 */
static size_t list_blocks(struct block *blocks, const struct cc_call *call,
			  const struct cc_transport *transport)
{
	bool may_coincide = call->shape.pattern != CC_PATTERN_ALLTOALL;
	uintptr_t own_output = 0;
	size_t listed = 0;

	for (int side = CC_OUT; side >= CC_IN; side--) {
		unsigned int nblocks = cc_count_blocks(call->shape, side, transport->nranks);
		unsigned int own = cc_block_for(call->shape, side, transport->rank);
		size_t end = 0;

		for (unsigned int index = 0; index < nblocks; index++) {
			size_t count = cc_block_count(call, side, index);
			size_t offset = cc_block_offset(call, side, index, end);
			uintptr_t start =
				(uintptr_t)call->buffer[side] + (offset << call->shift[side]);

			if (!count)
				continue;
			end = offset + count;
			if (may_coincide && index == own && side == CC_OUT)
				own_output = start;
			if (index != own || side == CC_OUT || start != own_output)
				blocks[listed++] =
					(struct block){ start, start + (count << call->shift[side]),
							index, side };
		}
	}
	return listed;
}

static int by_start(const void *left, const void *right)
{
	const struct block *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int explain_overlap(const struct block *a, const struct block *b)
{
	bool a_first = a->side == b->side ? a->index > b->index : a->side == CC_OUT;
	const struct block *output = a_first ? a : b, *other = a_first ? b : a;

	return cc_error(-EINVAL, "block %u of recv overlaps block %u of %s", output->index,
			other->index, side_names[other->side]);
}

/* Inputs may overlap each other, but nothing may overlap an output. */
static int find_overlap(struct block *blocks, size_t count)
{
	struct block farthest[2] = {};

	qsort(blocks, count, sizeof(*blocks), by_start);
	for (const struct block *block = blocks; block < blocks + count; block++) {
		if (block->start < farthest[CC_OUT].end)
			return explain_overlap(block, &farthest[CC_OUT]);
		if (block->side == CC_OUT && block->start < farthest[CC_IN].end)
			return explain_overlap(block, &farthest[CC_IN]);
		if (block->end > farthest[block->side].end)
			farthest[block->side] = *block;
	}
	return 0;
}

static int check_overlaps(const struct cc_call *call, const struct cc_transport *transport)
{
	size_t most = cc_count_blocks(call->shape, CC_IN, transport->nranks) +
		      cc_count_blocks(call->shape, CC_OUT, transport->nranks);
	struct block few[FEW_BLOCKS];
	struct block *blocks = most <= FEW_BLOCKS ? few : malloc(most * sizeof(*blocks));
	int err;

	if (!blocks)
		return cc_error(-ENOMEM, "no memory to check %zu blocks", most);
	err = find_overlap(blocks, list_blocks(blocks, call, transport));
	if (blocks != few)
		free(blocks);
	return err;
}

/* In a call with a root, the caller gives the count of a lone block, and the root's arrays. */
static int complete_counts(struct cc_uneven *uneven, struct cc_shape shape, unsigned int rank)
{
	for (int side = CC_IN; side <= CC_OUT; side++) {
		if (!cc_uses(shape, side, rank)) {
			uneven->counts[side] = NULL;
			uneven->offsets[side] = NULL;
		} else if (cc_has(shape, CC_SENDS_EACH << side) && !uneven->counts[side]) {
			return cc_error(-EINVAL, "the counts for %s are NULL", side_names[side]);
		} else if (uneven->counts[side] && !cc_has(shape, CC_ROOT_SENDS << side)) {
			uneven->single[!side] = uneven->counts[side][rank];
		}
	}
	return 0;
}

static int check_blocks(struct cc_uneven *uneven, const struct cc_call *call,
			const struct cc_transport *transport)
{
	bool ascending[2], spans_overlap;

	if (complete_counts(uneven, call->shape, transport->rank) ||
	    measure(uneven, call, CC_IN, transport->nranks, &ascending[CC_IN]) ||
	    measure(uneven, call, CC_OUT, transport->nranks, &ascending[CC_OUT]))
		return -EINVAL;
	spans_overlap = cc_overlap(call->buffer[CC_IN], uneven->span[CC_IN] << call->shift[CC_IN],
				   call->buffer[CC_OUT],
				   uneven->span[CC_OUT] << call->shift[CC_OUT]);
	return spans_overlap || !ascending[CC_OUT] ? check_overlaps(call, transport) : 0;
}

struct arguments {
	enum cc_collective collective;
	enum cc_pattern pattern;
	const void *send;
	void *recv;
	unsigned int dtype;
	unsigned int op;
	int root;
	struct cc_uneven uneven;
};

static int collect(const char *function, struct collcomm_comm *comm, struct collcomm_stream *stream,
		   struct arguments *given)
{
	struct cc_call call = { .signature.detail = given->root,
				.signature.what =
					cc_what(given->collective, given->dtype, given->op),
				.buffer = { (char *)given->send, given->recv },
				.uneven = &given->uneven };
	struct cc_shape shape = { given->pattern, given->root };
	int err = cc_check_entry(comm);

	if (err)
		return cc_reject(function, err);
	if (cc_check_stream(stream) || cc_check_elements(0, given->dtype) ||
	    cc_check_index("root", given->root, comm->core.transport.nranks) ||
	    cc_set_arithmetic(&call, shape, comm->core.kernels, given->dtype, given->op))
		return cc_refuse(function, -EINVAL, comm, call.signature);
	err = check_blocks(&given->uneven, &call, &comm->core.transport);
	if (err)
		return cc_refuse(function, err, comm, call.signature);
	return cc_dispatch(function, comm, &call, stream);
}

int collcomm_reduce_scatterv(const void *send, void *recv, const size_t *counts,
			     const size_t *offsets, enum collcomm_dtype dtype, enum collcomm_op op,
			     struct collcomm_comm *comm, struct collcomm_stream *stream)
{
	struct arguments given = {
		CC_REDUCE_SCATTERV, CC_PATTERN_REDUCE_SCATTER, send, recv, dtype, .op = op
	};

	given.uneven = (struct cc_uneven){ .counts[CC_IN] = counts, .offsets[CC_IN] = offsets };
	return collect(__func__, comm, stream, &given);
}

int collcomm_allgatherv(const void *send, void *recv, const size_t *counts, const size_t *offsets,
			enum collcomm_dtype dtype, struct collcomm_comm *comm,
			struct collcomm_stream *stream)
{
	struct arguments given = { CC_ALLGATHERV, CC_PATTERN_ALLGATHER, send, recv,
				   .dtype = dtype };

	given.uneven = (struct cc_uneven){ .counts[CC_OUT] = counts, .offsets[CC_OUT] = offsets };
	return collect(__func__, comm, stream, &given);
}

int collcomm_alltoallv(const void *send, const size_t *send_counts, const size_t *send_offsets,
		       void *recv, const size_t *recv_counts, const size_t *recv_offsets,
		       enum collcomm_dtype dtype, struct collcomm_comm *comm,
		       struct collcomm_stream *stream)
{
	struct arguments given = { CC_ALLTOALLV, CC_PATTERN_ALLTOALL, send, recv, .dtype = dtype };

	given.uneven = (struct cc_uneven){ .counts = { send_counts, recv_counts },
					   .offsets = { send_offsets, recv_offsets } };
	return collect(__func__, comm, stream, &given);
}

int collcomm_gatherv(const void *send, size_t send_count, void *recv, const size_t *recv_counts,
		     const size_t *recv_offsets, enum collcomm_dtype dtype, int root,
		     struct collcomm_comm *comm, struct collcomm_stream *stream)
{
	struct arguments given = { CC_GATHERV, CC_PATTERN_GATHER, send, recv, dtype, .root = root };

	given.uneven = (struct cc_uneven){ .single[CC_IN] = send_count,
					   .counts[CC_OUT] = recv_counts,
					   .offsets[CC_OUT] = recv_offsets };
	return collect(__func__, comm, stream, &given);
}

int collcomm_scatterv(const void *send, const size_t *send_counts, const size_t *send_offsets,
		      void *recv, size_t recv_count, enum collcomm_dtype dtype, int root,
		      struct collcomm_comm *comm, struct collcomm_stream *stream)
{
	struct arguments given = {
		CC_SCATTERV, CC_PATTERN_SCATTER, send, recv, dtype, .root = root
	};

	given.uneven = (struct cc_uneven){ .counts[CC_IN] = send_counts,
					   .offsets[CC_IN] = send_offsets,
					   .single[CC_OUT] = recv_count };
	return collect(__func__, comm, stream, &given);
}
