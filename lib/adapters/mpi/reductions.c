// SPDX-License-Identifier: MIT
/*
 * Whose arithmetic a reduction gets depends only on the communicator, the collective, the
 * operation, what its elements are, and whether a block is empty.
 */
#include "fallback.h"
#include "reductions.h"

struct reduction {
	struct cc_mpi_call call;
	const struct cc_mpi_basic *basic;
	enum collcomm_op op;
	size_t type_size;
	struct cc_mpi_view in, out;
};

static bool is_floating(const struct cc_mpi_basic *basic)
{
	return basic->dtype == COLLCOMM_FLOAT32 || basic->dtype == COLLCOMM_FLOAT64;
}

static __always_inline bool take(struct reduction *r, const char *name, MPI_Datatype handle,
				 MPI_Op op, MPI_Comm comm, enum cc_mpi_kind kind)
{
	struct cc_mpi_type type;
	int class;

	if (!cc_mpi_ready())
		return false;
	r->op = cc_mpi_find_op(op);
	if (r->op == CC_MPI_OPS)
		return false;
	class = cc_mpi_describe(&type, handle);
	if (!class && !(type.basic && type.basic->ops >> r->op & 1))
		return false;
	if (!class && is_floating(type.basic)) {
		/* Who makes a rooted call depends on when the ranks come, and bits must not. */
		if (kind == CC_MPI_ROOTED)
			return false;
		kind = CC_MPI_FLOATING;
	}
	if (!cc_mpi_take(&r->call, name, comm, kind))
		return false;
	r->basic = type.basic;
	r->type_size = type.size;
	cc_mpi_open_nothing(&r->in);
	cc_mpi_open_nothing(&r->out);
	if (class)
		cc_mpi_fail_to_describe(&r->call, class);
	return true;
}

static size_t units(const struct reduction *r, size_t bytes)
{
	return bytes >> __builtin_ctz(r->basic->unit);
}

static __always_inline void open_input(struct reduction *r, const void *buffer, MPI_Count count,
				       MPI_Datatype type, int nblocks)
{
	cc_mpi_open(&r->call, &r->in, buffer, count, type, nblocks, CC_MPI_ALIGNED);
	cc_mpi_sync(&r->call, CC_MPI_PACK, &r->in, 0, nblocks);
}

static __always_inline int finish(struct reduction *r)
{
	cc_mpi_sync(&r->call, CC_MPI_UNPACK, &r->out, 0, 1);
	cc_mpi_close(&r->in);
	cc_mpi_close(&r->out);
	return cc_mpi_finish(&r->call);
}

/* Opens the buffers of a rank that gets the whole result, and returns its input. */
static __always_inline const void *open_both(struct reduction *r, const void *send, void *recv,
					     MPI_Count count, MPI_Datatype type)
{
	cc_mpi_open(&r->call, &r->out, recv, count, type, 1, CC_MPI_ALIGNED);
	if (send == MPI_IN_PLACE) {
		cc_mpi_sync(&r->call, CC_MPI_PACK, &r->out, 0, 1);
		return r->out.bytes;
	}
	open_input(r, send, count, type, 1);
	return r->in.bytes;
}

int cc_mpi_allreduce_failed(struct cc_mpi_comm *comm, int err)
{
	struct cc_mpi_call call = { "MPI_Allreduce", .comm = comm };

	cc_mpi_made(&call, err);
	return cc_mpi_finish(&call);
}

int cc_mpi_allreduce_any(const void *send, void *recv, MPI_Count count, MPI_Datatype type,
			 MPI_Op op, MPI_Comm comm)
{
	struct reduction r;

	if (!count || !take(&r, "MPI_Allreduce", type, op, comm, CC_MPI_SYNCHRONIZING))
		return CC_MPI_PASS;
	send = open_both(&r, send, recv, count, type);
	if (r.call.error)
		return finish(&r);
	if (r.call.comm->ours)
		cc_mpi_made(&r.call,
			    collcomm_allreduce(send, r.out.bytes, units(&r, r.out.block),
					       r.basic->dtype, r.op, r.call.comm->ours, NULL));
	else
		cc_mpi_fallback_allreduce(&r.call, send, r.out.bytes, units(&r, r.out.block),
					  r.basic->unit, r.op);
	cc_mpi_echo(&r.call, CC_MPI_ECHO_ALLREDUCE);
	return finish(&r);
}

int cc_mpi_reduce(const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op,
		  int root, MPI_Comm comm)
{
	struct reduction r;
	size_t size;

	if (!cc_mpi_ready() || cc_mpi_block_size(count, type) < CC_MPI_MIN_ROOTED_BYTES ||
	    !take(&r, "MPI_Reduce", type, op, comm, CC_MPI_ROOTED))
		return CC_MPI_PASS;
	cc_mpi_check_root(&r.call, root);
	if (root == r.call.comm->rank) {
		send = open_both(&r, send, recv, count, type);
		size = r.out.block;
	} else {
		open_input(&r, send, count, type, 1);
		send = r.in.bytes;
		size = r.in.block;
	}
	if (!r.call.error)
		cc_mpi_made(&r.call,
			    collcomm_reduce(send, r.out.bytes, units(&r, size), r.basic->dtype,
					    r.op, root, r.call.comm->ours, NULL));
	cc_mpi_echo(&r.call, CC_MPI_ECHO_REDUCE);
	return finish(&r);
}

/* In place MPI wants the result at the front, which is collcomm's way only for the first block. */
static void open_share(struct reduction *r, const void *send, void *recv, MPI_Count count,
		       MPI_Datatype type)
{
	bool in_the_way = send == MPI_IN_PLACE && r->call.comm->rank;

	cc_mpi_open(&r->call, &r->out, recv, count, type, 1,
		    in_the_way ? CC_MPI_COPIED : CC_MPI_ALIGNED);
}

static void fall_back_on_blocks(struct reduction *r)
{
	struct cc_mpi_table table;
	size_t *shares = cc_mpi_open_table(&r->call, &table, r->call.comm->nranks);

	if (!shares)
		return;
	for (int rank = 0; rank < r->call.comm->nranks; rank++)
		shares[rank] = units(r, r->out.block);
	cc_mpi_fallback_reduce_scatter(&r->call, r->in.bytes, r->out.bytes, shares, r->basic->unit,
				       r->op);
	cc_mpi_close_table(&table);
}

int cc_mpi_reduce_scatter_block(const void *send, void *recv, MPI_Count count, MPI_Datatype type,
				MPI_Op op, MPI_Comm comm)
{
	struct reduction r;

	if (!count || !take(&r, "MPI_Reduce_scatter_block", type, op, comm, CC_MPI_SYNCHRONIZING))
		return CC_MPI_PASS;
	open_input(&r, send == MPI_IN_PLACE ? recv : send, count, type, r.call.comm->nranks);
	open_share(&r, send, recv, count, type);
	if (r.call.error)
		return finish(&r);
	if (r.call.comm->ours)
		cc_mpi_made(&r.call,
			    collcomm_reduce_scatter(r.in.bytes, r.out.bytes, units(&r, r.out.block),
						    r.basic->dtype, r.op, r.call.comm->ours, NULL));
	else
		fall_back_on_blocks(&r);
	return finish(&r);
}

static MPI_Count add_up(struct cc_mpi_call *call, struct cc_mpi_array counts)
{
	MPI_Count total = 0;

	if (!counts.values) {
		cc_mpi_fail(call, MPI_ERR_ARG, "the counts are NULL");
		return 0;
	}
	for (int rank = 0; rank < call->comm->nranks; rank++) {
		MPI_Count count = cc_mpi_at(counts, rank);

		if (count < 0 || count > (MPI_Count)CC_MPI_MAX_BYTES)
			cc_mpi_fail(call, MPI_ERR_COUNT, "a count is %lld; it must be 0 to 2^48",
				    (long long)count);
		else
			total += count;
	}
	return total;
}

int cc_mpi_reduce_scatter(const void *send, void *recv, struct cc_mpi_array counts,
			  MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
	struct cc_mpi_table table;
	struct reduction r;
	size_t *shares;

	if (!cc_mpi_all_have_blocks(counts, comm) ||
	    !take(&r, "MPI_Reduce_scatter", type, op, comm, CC_MPI_SYNCHRONIZING))
		return CC_MPI_PASS;
	open_input(&r, send == MPI_IN_PLACE ? recv : send, add_up(&r.call, counts), type, 1);
	if (!r.call.error)
		open_share(&r, send, recv, cc_mpi_at(counts, r.call.comm->rank), type);
	shares = r.call.error ? NULL : cc_mpi_open_table(&r.call, &table, r.call.comm->nranks);
	if (!shares)
		return finish(&r);
	for (int rank = 0; rank < r.call.comm->nranks; rank++)
		shares[rank] = units(&r, cc_mpi_at(counts, rank) * r.type_size);
	if (r.call.comm->ours)
		cc_mpi_made(&r.call, collcomm_reduce_scatterv(r.in.bytes, r.out.bytes, shares, NULL,
							      r.basic->dtype, r.op,
							      r.call.comm->ours, NULL));
	else
		cc_mpi_fallback_reduce_scatter(&r.call, r.in.bytes, r.out.bytes, shares,
					       r.basic->unit, r.op);
	cc_mpi_close_table(&table);
	return finish(&r);
}
