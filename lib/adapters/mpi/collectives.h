/* SPDX-License-Identifier: MIT */
/*
 * MPI's collectives, made by collcomm. Each returns an error code of MPI, or else CC_MPI_PASS, on
 * all ranks alike and with nothing done. The choice rests on sizes in bytes, which are the same
 * whatever datatypes the ranks use.
 */
#ifndef CC_MPI_COLLECTIVES_H
#define CC_MPI_COLLECTIVES_H

#include "echo.h"
#include "start.h"
#include "view.h"

#define CC_MPI_PASS INT_MIN

#define CC_MPI_ARRAY(values) ((struct cc_mpi_array){ values, sizeof(*(values)) > sizeof(int) })

#pragma GCC visibility push(hidden)

int cc_mpi_allreduce_any(const void *send, void *recv, MPI_Count count, MPI_Datatype type,
			 MPI_Op op, MPI_Comm comm);
int cc_mpi_reduce(const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op,
		  int root, MPI_Comm comm);
int cc_mpi_reduce_scatter_block(const void *send, void *recv, MPI_Count count, MPI_Datatype type,
				MPI_Op op, MPI_Comm comm);
int cc_mpi_reduce_scatter(const void *send, void *recv, struct cc_mpi_array counts,
			  MPI_Datatype type, MPI_Op op, MPI_Comm comm);

int cc_mpi_barrier(MPI_Comm comm);
int cc_mpi_bcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm);
int cc_mpi_allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		     MPI_Count recv_count, MPI_Datatype recv_type, MPI_Comm comm);
int cc_mpi_allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		      struct cc_mpi_array counts, struct cc_mpi_array displacements,
		      MPI_Datatype recv_type, MPI_Comm comm);
int cc_mpi_gather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		  MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm);
int cc_mpi_scatter(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		   MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm);
int cc_mpi_alltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
		    MPI_Count recv_count, MPI_Datatype recv_type, MPI_Comm comm);
int cc_mpi_alltoallv(const void *send, struct cc_mpi_array send_counts,
		     struct cc_mpi_array send_displacements, MPI_Datatype send_type, void *recv,
		     struct cc_mpi_array recv_counts, struct cc_mpi_array recv_displacements,
		     MPI_Datatype recv_type, MPI_Comm comm);

/* Whether the communicator suits us, and no rank's count is 0. */
bool cc_mpi_all_have_blocks(struct cc_mpi_array counts, MPI_Comm handle);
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
