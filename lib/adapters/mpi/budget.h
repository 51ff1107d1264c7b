/* SPDX-License-Identifier: MIT */
/* Whether this process can afford to start collcomm on one more communicator. */
#ifndef CC_MPI_BUDGET_H
#define CC_MPI_BUDGET_H

#include "comms.h"

#define CC_MPI_WORTHWHILE_CALLS 256

#pragma GCC visibility push(hidden)

bool cc_mpi_reserve(struct cc_mpi_comm *comm);
/* Undoes that, if it was done. With @spent, a credit that was not earned back is lost. */
void cc_mpi_unreserve(struct cc_mpi_comm *comm, bool spent);

#pragma GCC visibility pop

#endif
