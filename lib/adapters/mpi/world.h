/* SPDX-License-Identifier: MIT */
/* The one meeting of the job's ranks. Every communicator of ours is a subset of it. */
#ifndef CC_MPI_WORLD_H
#define CC_MPI_WORLD_H

#include "record.h"

#pragma GCC visibility push(hidden)

/* What sets the order of a floating-point reduction. */
struct cc_mpi_order {
	bool strict; /* collcomm's setting "deterministic" */
	int host; /* the lowest rank of MPI_COMM_WORLD on this host */
};

extern struct cc_mpi_order cc_mpi_order;

/* It is collective, and gives all ranks the same answer. */
bool cc_mpi_world_init(void);
void cc_mpi_world_finish(void);
/* Whether an intracommunicator has only ranks of MPI_COMM_WORLD. @ranks gets them, or is NULL. */
bool cc_mpi_find_world_ranks(MPI_Comm handle, int nranks, int *ranks);
/* Sets @comm->ours, or returns an error of collcomm. Only the @ranks of the world call it. */
int cc_mpi_make_subset(struct cc_mpi_comm *comm, const int *ranks, uint64_t tag);
/* A bitwise and over the ranks, which MPICH does not count: see echo.h. */
void cc_mpi_and_all(MPI_Comm handle, void *bytes, int size);

#pragma GCC visibility pop

#endif
