/* SPDX-License-Identifier: MIT */
/* Who has the adapter. It sends nothing through MPI to a process until it knows that one has. */
#ifndef CC_MPI_PRESENCE_H
#define CC_MPI_PRESENCE_H

#include "pmpi.h"

#pragma GCC visibility push(hidden)

/* For the end of MPI_Init(). The answer is the same on all ranks that ask. */
bool cc_mpi_all_have_adapter(void);
/* Whether an intracommunicator of up to CC_MPI_MAX_RANKS has only ranks of MPI_COMM_WORLD. */
bool cc_mpi_is_within_world(MPI_Comm handle, int nranks);

#pragma GCC visibility pop

#endif
