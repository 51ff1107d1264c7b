/* SPDX-License-Identifier: MIT */
/* Who makes a call: collcomm or the MPI. */
#ifndef CC_MPI_OFFER_H
#define CC_MPI_OFFER_H

#include "comms.h"
#include "start.h"
#include "view.h"

/*
 * Our collectives return an error code of MPI, or else this, on all ranks alike and with nothing
 * done. The choice rests on sizes in bytes, which are the same whatever datatypes the ranks use.
 */
#define CC_MPI_PASS INT_MIN

/* Below this, waiting for all ranks before a rooted call costs more than taking it gains. */
#define CC_MPI_MIN_ROOTED_BYTES (256 << 10)

enum cc_mpi_kind {
	/* Every rank needs data from every other, so under any MPI it waits for them. */
	CC_MPI_SYNCHRONIZING,
	/* The same, and its result's bits depend on who computes it. */
	CC_MPI_FLOATING,
	/* The MPI may let some ranks return before others have come. */
	CC_MPI_ROOTED,
};

#pragma GCC visibility push(hidden)

/* How many groups of collcomm the program has open on this thread. */
extern __thread unsigned int cc_mpi_group_depth __attribute__((tls_model("initial-exec")));

bool cc_mpi_offer(struct cc_mpi_call *call, MPI_Comm handle, enum cc_mpi_kind kind);
/* Whether the communicator suits us, and no rank's count is 0. */
bool cc_mpi_all_have_blocks(struct cc_mpi_array counts, MPI_Comm handle);

#pragma GCC visibility pop

/*
 * Begins a call, or returns false to pass it on, alike on all ranks. A floating-point reduction is
 * begun even where collcomm has not started, and must then go to fallback.c.
 */
static inline bool cc_mpi_take(struct cc_mpi_call *call, const char *name, MPI_Comm handle,
			       enum cc_mpi_kind kind)
{
	struct cc_mpi_comm *comm = cc_mpi_find_recent(handle);

	*call = (struct cc_mpi_call){ name, .comm = comm };
	if (unlikely(!comm || !comm->ours || kind == CC_MPI_ROOTED || cc_mpi_group_depth))
		return cc_mpi_offer(call, handle, kind);
	cc_mpi_count_taken(comm);
	return true;
}

#endif
