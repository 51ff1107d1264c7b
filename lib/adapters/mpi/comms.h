/* SPDX-License-Identifier: MIT */
/* Which of MPI's communicators have one of ours behind them. */
#ifndef CC_MPI_COMMS_H
#define CC_MPI_COMMS_H

#include "record.h"

#define CC_MPI_RECENT_BITS 10

/* Marks a communicator that this thread is inside MPI_Comm_free() of. */
struct cc_mpi_farewell {
	struct cc_mpi_comm comm; /* a copy of its stopped record */
	struct cc_mpi_farewell *outer;
};

/* How many collectives this process has made through collcomm, and how many through its MPI. */
__export void collcomm_mpi_calls(uint64_t *taken, uint64_t *passed);

#pragma GCC visibility push(hidden)

extern struct cc_mpi_comm *cc_mpi_recent[1 << CC_MPI_RECENT_BITS];

void cc_mpi_comms_init(void);
void cc_mpi_comms_finish(void);
int cc_mpi_copy_nothing(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *copied);
/* Finds or makes its record, and sends nothing. It is NULL on all ranks or on none. */
struct cc_mpi_comm *cc_mpi_look_up(MPI_Comm handle);
void cc_mpi_count_passed(void);
void cc_mpi_begin_farewell(struct cc_mpi_farewell *farewell, MPI_Comm handle);
void cc_mpi_end_farewell(const struct cc_mpi_farewell *farewell);

#pragma GCC visibility pop

static inline struct cc_mpi_comm **cc_mpi_recent_place(MPI_Comm handle)
{
	return &cc_mpi_recent[cc_mpi_hash((uintptr_t)handle, CC_MPI_RECENT_BITS)];
}

static inline struct cc_mpi_comm *cc_mpi_find_recent(MPI_Comm handle)
{
	/* These pair with the releases in comms.c, which publish a record and its handle. */
	struct cc_mpi_comm *comm = __atomic_load_n(cc_mpi_recent_place(handle), __ATOMIC_ACQUIRE);

	return comm && __atomic_load_n(&comm->handle, __ATOMIC_ACQUIRE) == handle ? comm : NULL;
}

static inline void cc_mpi_count_taken(struct cc_mpi_comm *comm)
{
	__atomic_store_n(&comm->taken, comm->taken + 1, __ATOMIC_RELAXED);
}

#endif
