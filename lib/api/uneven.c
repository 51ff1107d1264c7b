// SPDX-License-Identifier: MIT
/* The collectives with a count for each rank. */
#include "api/collective.h"

/* In elements. */
struct layout {
	unsigned int nblocks;
	bool ascending; /* each block that is not empty starts after the one before has ended */
	struct {
		size_t offset;
		size_t count;
	} blocks[CC_MAX_RANKS];
};

static const char *const side_names[] = { "send", "recv" };

static int lay_out(struct layout *layout, struct cc_uneven *uneven, const struct cc_call *call,
		   enum cc_side side, const struct cc_transport *transport)
{
	size_t end = 0, *span = &uneven->span[side];

	layout->nblocks = cc_count_blocks(call->shape, side, transport->nranks);
	layout->ascending = true;
	for (unsigned int block = 0; block < layout->nblocks; block++) {
		size_t count = cc_block_count(call, side, block);
		size_t offset = cc_block_offset(call, side, block, end);

		layout->blocks[block].offset = count ? offset : 0;
		layout->blocks[block].count = count;
		if (!count)
			continue;
		if (!cc_fits(offset, count, CC_MAX_COUNT))
			return cc_error(-EINVAL,
					"block %u of %s has %zu elements from %zu on; it must end by 2^48",
					block, side_names[side], count, offset);
		layout->ascending &= offset >= *span;
		end = offset + count;
		*span = max_size(*span, end);
	}
	return cc_check_buffer(side_names[side], call->buffer[side], *span, call->shift[side]);
}

static struct cc_span find_block(const struct cc_call *call, const struct layout layouts[2],
				 enum cc_side side, unsigned int block)
{
	const struct layout *layout = &layouts[side];

	return (struct cc_span){ cc_displace(call->buffer[side],
					     layout->blocks[block].offset << call->shift[side]),
				 layout->blocks[block].count << call->shift[side] };
}

/* Output block @written against the others on @side. */
static int check_clear(const struct cc_call *call, const struct layout layouts[2],
		       unsigned int written, enum cc_side side, unsigned int rank)
{
	struct cc_span output = find_block(call, layouts, CC_OUT, written);
	bool may_coincide = call->shape.pattern != CC_PATTERN_ALLTOALL &&
			    written == cc_block_for(call->shape, CC_OUT, rank);

	for (unsigned int block = 0; block < (side == CC_OUT ? written : layouts[side].nblocks);
	     block++) {
		struct cc_span other = find_block(call, layouts, side, block);

		if (side == CC_IN && may_coincide &&
		    block == cc_block_for(call->shape, side, rank) && other.start == output.start)
			continue;
		if (cc_overlap(output.start, output.size, other.start, other.size))
			return cc_error(-EINVAL, "block %u of recv overlaps block %u of %s",
					written, block, side_names[side]);
	}
	return 0;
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
	struct layout layouts[2];
	bool spans_overlap;
	int err = 0;

	if (complete_counts(uneven, call->shape, transport->rank) ||
	    lay_out(&layouts[CC_IN], uneven, call, CC_IN, transport) ||
	    lay_out(&layouts[CC_OUT], uneven, call, CC_OUT, transport))
		return -EINVAL;
	spans_overlap = cc_overlap(call->buffer[CC_IN], uneven->span[CC_IN] << call->shift[CC_IN],
				   call->buffer[CC_OUT],
				   uneven->span[CC_OUT] << call->shift[CC_OUT]);
	for (unsigned int block = 0; !err && block < layouts[CC_OUT].nblocks; block++) {
		if (!layouts[CC_OUT].ascending)
			err = check_clear(call, layouts, block, CC_OUT, transport->rank);
		if (!err && spans_overlap)
			err = check_clear(call, layouts, block, CC_IN, transport->rank);
	}
	return err;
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
	    cc_set_arithmetic(&call, shape, comm->core.kernels, given->dtype, given->op) ||
	    check_blocks(&given->uneven, &call, &comm->core.transport))
		return cc_refuse(function, -EINVAL, comm, call.signature);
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
