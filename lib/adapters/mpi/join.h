/* SPDX-License-Identifier: MIT */
#ifndef CC_MPI_JOIN_H
#define CC_MPI_JOIN_H

#include "comms.h"

#pragma GCC visibility push(hidden)

/* It is collective. Starts collcomm if all ranks can afford it, or else sets the next vote. */
void cc_mpi_vote(struct cc_mpi_comm *comm);

#pragma GCC visibility pop

#endif
