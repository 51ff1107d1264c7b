/* SPDX-License-Identifier: MIT */
/* What the adapter knows of one of MPI's communicators. */
#ifndef CC_MPI_RECORD_H
#define CC_MPI_RECORD_H

#include <collcomm.h>

#include "pmpi.h"

/* The default of MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD: see echo.h. */
#define CC_MPI_ECHOES 5

/* The kinds of call that echo.h counts. */
enum cc_mpi_echo {
	CC_MPI_ECHO_BARRIER,
	CC_MPI_ECHO_BCAST,
	CC_MPI_ECHO_REDUCE,
	CC_MPI_ECHO_ALLREDUCE,
	CC_MPI_ECHO_KINDS
};

/*
 * MPI lets one thread at a time make collectives on a communicator, so that thread owns its record.
 * Records are reused but never freed: any thread may read @handle through a stale pointer.
 */
struct cc_mpi_comm {
	MPI_Comm handle;
	struct collcomm_comm *ours; /* or NULL: calls are passed on */
	uint64_t taken; /* by all communicators that have had this record */
	uint32_t number; /* no other record of this process has it */
	bool may_start; /* the ranks have not voted yet */
	bool suits; /* if not, the MPI keeps all of its calls and their arithmetic */
	uint8_t echoes[CC_MPI_ECHO_KINDS];
	int rank;
	int nranks;
	int probe_tag;
	unsigned int impatience; /* how often the wait for late ranks has been halved */
	struct cc_mpi_arrival *arrivals; /* the waits that were given up, oldest first */
	struct cc_mpi_comm *next, *next_spare;
} __attribute__((aligned(64)));

#endif
