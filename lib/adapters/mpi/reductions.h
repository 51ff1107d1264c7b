/* SPDX-License-Identifier: MIT */
/* The collectives that compute. Each may return CC_MPI_PASS. */
#ifndef CC_MPI_REDUCTIONS_H
#define CC_MPI_REDUCTIONS_H

#include "echo.h"
#include "offer.h"

#pragma GCC visibility push(hidden)

int cc_mpi_allreduce_any(const void *send, void *recv, MPI_Count count, MPI_Datatype type,
			 MPI_Op op, MPI_Comm comm);
int cc_mpi_reduce(const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op,
		  int root, MPI_Comm comm);
int cc_mpi_reduce_scatter_block(const void *send, void *recv, MPI_Count count, MPI_Datatype type,
				MPI_Op op, MPI_Comm comm);
int cc_mpi_reduce_scatter(const void *send, void *recv, struct cc_mpi_array counts,
			  MPI_Datatype type, MPI_Op op, MPI_Comm comm);
__attribute__((cold)) int cc_mpi_allreduce_failed(struct cc_mpi_comm *comm, int err);

#pragma GCC visibility pop

/*
 * The common case of AllReduce, with nothing to pack or to ask the MPI. Until the adapter has
 * started it finds no communicator, and so reads no other table.
 */
static __always_inline int cc_mpi_allreduce(const void *send, void *recv, MPI_Count count,
					    MPI_Datatype type, MPI_Op op, MPI_Comm handle)
{
	struct cc_mpi_comm *comm = cc_mpi_find_recent(handle);
	const void *input = send == MPI_IN_PLACE ? recv : send;
	const struct cc_mpi_basic *basic;
	unsigned int our_op;
	int err;

	if (unlikely(!comm || !comm->ours || cc_mpi_group_depth ||
		     cc_mpi_needs_echo(comm, CC_MPI_ECHO_ALLREDUCE)))
		return cc_mpi_allreduce_any(send, recv, count, type, op, handle);
	basic = cc_mpi_find_basic(type);
	our_op = cc_mpi_find_op(op);
	if (unlikely(!(basic->ops >> our_op & 1) || count <= 0 || count > INT_MAX ||
		     recv == MPI_IN_PLACE ||
		     ((uintptr_t)input | (uintptr_t)recv) & (basic->unit - 1)))
		return cc_mpi_allreduce_any(send, recv, count, type, op, handle);
	cc_mpi_count_taken(comm);
	err = collcomm_allreduce(input, recv, count * basic->parts, basic->dtype, our_op,
				 comm->ours, NULL);
	return unlikely(err) ? cc_mpi_allreduce_failed(comm, err) : MPI_SUCCESS;
}

#endif
