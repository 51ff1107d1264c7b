// SPDX-License-Identifier: MIT
/*
 * The collectives that only move data. It travels as bytes, so we take them with any datatypes. One
 * with an empty block is passed on, since the MPI may not wait for the rank that has nothing.
 */
#include "echo.h"
#include "moves.h"

static __always_inline bool take(struct cc_mpi_call *call, const char *name, MPI_Count count,
				 MPI_Datatype type, MPI_Comm comm)
{
	return cc_mpi_ready() && cc_mpi_block_size(count, type) &&
	       cc_mpi_take(call, name, comm, CC_MPI_SYNCHRONIZING);
}

static bool take_rooted(struct cc_mpi_call *call, const char *name, MPI_Count count,
			MPI_Datatype type, MPI_Comm comm)
{
	return cc_mpi_ready() && cc_mpi_block_size(count, type) >= CC_MPI_MIN_ROOTED_BYTES &&
	       cc_mpi_take(call, name, comm, CC_MPI_ROOTED);
}

/*
 * A rank knows only its own blocks of an uneven all-to-all. So only with two ranks can all tell
 * that none is empty, and choose alike.
 */
static bool is_full_pair(struct cc_mpi_array send_counts, MPI_Datatype send_type,
			 struct cc_mpi_array recv_counts, MPI_Datatype recv_type, MPI_Comm handle)
{
	const struct cc_mpi_comm *comm = cc_mpi_ready() ? cc_mpi_look_up(handle) : NULL;

	return comm && comm->suits && comm->nranks == 2 && send_counts.values &&
	       recv_counts.values &&
	       cc_mpi_block_size(cc_mpi_at(send_counts, !comm->rank), send_type) &&
	       cc_mpi_block_size(cc_mpi_at(recv_counts, !comm->rank), recv_type);
}

static __always_inline void open_packed(struct cc_mpi_call *call, struct cc_mpi_view *view,
					const void *buffer, MPI_Count count, MPI_Datatype type,
					int nblocks, enum cc_mpi_need need)
{
	cc_mpi_open(call, view, buffer, count, type, nblocks, need);
	cc_mpi_sync(call, CC_MPI_PACK, view, 0, nblocks);
}

static void check_sizes(struct cc_mpi_call *call, size_t sent, size_t received)
{
	if (unlikely(sent != received))
		cc_mpi_fail(call, MPI_ERR_TRUNCATE,
			    "this rank sends blocks of %zu bytes, but receives blocks of %zu", sent,
			    received);
}

static __always_inline int finish(struct cc_mpi_call *call, struct cc_mpi_view *in,
				  struct cc_mpi_view *out)
{
	cc_mpi_close(in);
	cc_mpi_close(out);
	return cc_mpi_finish(call);
}

int cc_mpi_barrier(MPI_Comm comm)
{
	struct cc_mpi_call call;

	if (!cc_mpi_ready() || !cc_mpi_take(&call, "MPI_Barrier", comm, CC_MPI_SYNCHRONIZING))
		return CC_MPI_PASS;
	if (!call.error)
		cc_mpi_made(&call, collcomm_barrier(call.comm->ours, NULL));
	cc_mpi_echo(&call, CC_MPI_ECHO_BARRIER);
	return cc_mpi_finish(&call);
}

int cc_mpi_bcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)
{
	struct cc_mpi_call call;
	struct cc_mpi_view view;

	if (!take_rooted(&call, "MPI_Bcast", count, type, comm))
		return CC_MPI_PASS;
	cc_mpi_check_root(&call, root);
	cc_mpi_open(&call, &view, buffer, count, type, 1, CC_MPI_ANYWHERE);
	if (root == call.comm->rank)
		cc_mpi_sync(&call, CC_MPI_PACK, &view, 0, 1);
	if (!call.error)
		cc_mpi_made(&call, collcomm_broadcast(view.bytes, view.bytes, view.block,
						      COLLCOMM_UINT8, root, call.comm->ours, NULL));
	if (root != call.comm->rank)
		cc_mpi_sync(&call, CC_MPI_UNPACK, &view, 0, 1);
	cc_mpi_close(&view);
	cc_mpi_echo(&call, CC_MPI_ECHO_BCAST);
	return cc_mpi_finish(&call);
}

/* Returns the block of a rank that gathers into @out. */
static __always_inline const void *open_own_block(struct cc_mpi_call *call, struct cc_mpi_view *in,
						  const void *send, MPI_Count count,
						  MPI_Datatype type, struct cc_mpi_view *out)
{
	if (send != MPI_IN_PLACE) {
		open_packed(call, in, send, count, type, 1, CC_MPI_ANYWHERE);
		check_sizes(call, in->block, out->block);
		return in->bytes;
	}
	cc_mpi_open_nothing(in);
	cc_mpi_sync(call, CC_MPI_PACK, out, call->comm->rank, 1);
	return out->bytes + call->comm->rank * out->block;
}

int cc_mpi_allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		     MPI_Count recv_count, MPI_Datatype recv_type, MPI_Comm comm)
{
	struct cc_mpi_view in, out;
	struct cc_mpi_call call;

	if (!take(&call, "MPI_Allgather", recv_count, recv_type, comm))
		return CC_MPI_PASS;
	cc_mpi_open(&call, &out, recv, recv_count, recv_type, call.comm->nranks, CC_MPI_ANYWHERE);
	send = open_own_block(&call, &in, send, send_count, send_type, &out);
	if (!call.error)
		cc_mpi_made(&call, collcomm_allgather(send, out.bytes, out.block, COLLCOMM_UINT8,
						      call.comm->ours, NULL));
	cc_mpi_sync(&call, CC_MPI_UNPACK, &out, 0, call.comm->nranks);
	return finish(&call, &in, &out);
}

int cc_mpi_allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		      struct cc_mpi_array counts, struct cc_mpi_array displacements,
		      MPI_Datatype recv_type, MPI_Comm comm)
{
	struct cc_mpi_uneven_view out;
	struct cc_mpi_call call;
	struct cc_mpi_view in;

	if (!cc_mpi_all_have_blocks(counts, comm) ||
	    !take(&call, "MPI_Allgatherv", 1, recv_type, comm))
		return CC_MPI_PASS;
	cc_mpi_open_nothing(&in);
	cc_mpi_open_uneven(&call, &out, recv, counts, displacements, recv_type, CC_MPI_ANYWHERE);
	if (call.error)
		goto close;
	if (send == MPI_IN_PLACE) {
		cc_mpi_sync_uneven(&call, CC_MPI_PACK, &out, call.comm->rank, 1);
		send = out.view.bytes + out.offsets[call.comm->rank];
	} else {
		open_packed(&call, &in, send, send_count, send_type, 1, CC_MPI_ANYWHERE);
		check_sizes(&call, in.block, out.sizes[call.comm->rank]);
		send = in.bytes;
	}
	if (!call.error)
		cc_mpi_made(&call, collcomm_allgatherv(send, out.view.bytes, out.sizes, out.offsets,
						       COLLCOMM_UINT8, call.comm->ours, NULL));
	cc_mpi_sync_uneven(&call, CC_MPI_UNPACK, &out, 0, call.comm->nranks);
close:
	cc_mpi_close_table(&out.table);
	return finish(&call, &in, &out.view);
}

int cc_mpi_gather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		  MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm)
{
	bool in_place = send == MPI_IN_PLACE;
	struct cc_mpi_view in, out;
	struct cc_mpi_call call;
	size_t block;

	if (!take_rooted(&call, "MPI_Gather", in_place ? recv_count : send_count,
			 in_place ? recv_type : send_type, comm))
		return CC_MPI_PASS;
	cc_mpi_check_root(&call, root);
	if (root == call.comm->rank) {
		cc_mpi_open(&call, &out, recv, recv_count, recv_type, call.comm->nranks,
			    CC_MPI_ANYWHERE);
		send = open_own_block(&call, &in, send, send_count, send_type, &out);
		block = out.block;
	} else {
		cc_mpi_open_nothing(&out);
		open_packed(&call, &in, send, send_count, send_type, 1, CC_MPI_ANYWHERE);
		send = in.bytes;
		block = in.block;
	}
	if (!call.error)
		cc_mpi_made(&call, collcomm_gather(send, out.bytes, block, COLLCOMM_UINT8, root,
						   call.comm->ours, NULL));
	cc_mpi_sync(&call, CC_MPI_UNPACK, &out, 0, call.comm->nranks);
	return finish(&call, &in, &out);
}

int cc_mpi_scatter(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		   MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm)
{
	struct cc_mpi_view in, out;
	struct cc_mpi_call call;
	bool in_place = recv == MPI_IN_PLACE, is_root;

	if (!take_rooted(&call, "MPI_Scatter", in_place ? send_count : recv_count,
			 in_place ? send_type : recv_type, comm))
		return CC_MPI_PASS;
	cc_mpi_check_root(&call, root);
	is_root = root == call.comm->rank;
	if (is_root)
		open_packed(&call, &in, send, send_count, send_type, call.comm->nranks,
			    CC_MPI_ANYWHERE);
	else
		cc_mpi_open_nothing(&in);
	if (is_root && in_place) {
		cc_mpi_open_nothing(&out);
		out.bytes = in.bytes + root * in.block;
		out.block = in.block;
	} else {
		cc_mpi_open(&call, &out, recv, recv_count, recv_type, 1, CC_MPI_ANYWHERE);
	}
	if (is_root)
		check_sizes(&call, in.block, out.block);
	if (!call.error)
		cc_mpi_made(&call, collcomm_scatter(in.bytes, out.bytes, out.block, COLLCOMM_UINT8,
						    root, call.comm->ours, NULL));
	cc_mpi_sync(&call, CC_MPI_UNPACK, &out, 0, 1);
	return finish(&call, &in, &out);
}

int cc_mpi_alltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		    MPI_Count recv_count, MPI_Datatype recv_type, MPI_Comm comm)
{
	struct cc_mpi_view in, out;
	struct cc_mpi_call call;
	int nranks;

	if (!take(&call, "MPI_Alltoall", recv_count, recv_type, comm))
		return CC_MPI_PASS;
	nranks = call.comm->nranks;
	if (send == MPI_IN_PLACE)
		open_packed(&call, &in, recv, recv_count, recv_type, nranks, CC_MPI_COPIED);
	else
		open_packed(&call, &in, send, send_count, send_type, nranks, CC_MPI_ANYWHERE);
	cc_mpi_open(&call, &out, recv, recv_count, recv_type, nranks, CC_MPI_ANYWHERE);
	check_sizes(&call, in.block, out.block);
	if (!call.error)
		cc_mpi_made(&call, collcomm_alltoall(in.bytes, out.bytes, out.block, COLLCOMM_UINT8,
						     call.comm->ours, NULL));
	cc_mpi_sync(&call, CC_MPI_UNPACK, &out, 0, nranks);
	return finish(&call, &in, &out);
}

int cc_mpi_alltoallv(const void *send, struct cc_mpi_array send_counts,
		     struct cc_mpi_array send_displacements, MPI_Datatype send_type, void *recv,
		     struct cc_mpi_array recv_counts, struct cc_mpi_array recv_displacements,
		     MPI_Datatype recv_type, MPI_Comm comm)
{
	bool in_place = send == MPI_IN_PLACE;
	struct cc_mpi_uneven_view in, out;
	struct cc_mpi_call call;

	if (!is_full_pair(in_place ? recv_counts : send_counts, in_place ? recv_type : send_type,
			  recv_counts, recv_type, comm) ||
	    !cc_mpi_take(&call, "MPI_Alltoallv", comm, CC_MPI_SYNCHRONIZING))
		return CC_MPI_PASS;
	if (in_place)
		cc_mpi_open_uneven(&call, &in, recv, recv_counts, recv_displacements, recv_type,
				   CC_MPI_COPIED);
	else
		cc_mpi_open_uneven(&call, &in, send, send_counts, send_displacements, send_type,
				   CC_MPI_ANYWHERE);
	cc_mpi_sync_uneven(&call, CC_MPI_PACK, &in, 0, call.comm->nranks);
	cc_mpi_open_uneven(&call, &out, recv, recv_counts, recv_displacements, recv_type,
			   CC_MPI_ANYWHERE);
	if (!call.error)
		cc_mpi_made(&call, collcomm_alltoallv(in.view.bytes, in.sizes, in.offsets,
						      out.view.bytes, out.sizes, out.offsets,
						      COLLCOMM_UINT8, call.comm->ours, NULL));
	cc_mpi_sync_uneven(&call, CC_MPI_UNPACK, &out, 0, call.comm->nranks);
	cc_mpi_close_table(&in.table);
	cc_mpi_close_table(&out.table);
	return finish(&call, &in.view, &out.view);
}
