/* SPDX-License-Identifier: MIT */
#ifndef CC_MPI_ARRIVAL_H
#define CC_MPI_ARRIVAL_H

#include "record.h"

#pragma GCC visibility push(hidden)

/* Whether all ranks came to this call in time. All get the same answer, and none waits for long. */
bool cc_mpi_all_arrive(struct cc_mpi_comm *comm);
/* Completes the requests that this has left behind, as MPI wants before a communicator ends. */
void cc_mpi_complete_arrivals(struct cc_mpi_comm *comm);

#pragma GCC visibility pop

#endif
