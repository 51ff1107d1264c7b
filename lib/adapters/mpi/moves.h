/* SPDX-License-Identifier: MIT */
/* The collectives that only move data. Each may return CC_MPI_PASS. */
#ifndef CC_MPI_MOVES_H
#define CC_MPI_MOVES_H

#include "offer.h"

#pragma GCC visibility push(hidden)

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

#pragma GCC visibility pop

#endif
