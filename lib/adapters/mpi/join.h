/* SPDX-License-Identifier: MIT */
#ifndef CC_MPI_JOIN_H
#define CC_MPI_JOIN_H

#include "record.h"

#pragma GCC visibility push(hidden)

/* It is collective, and happens once. Starts collcomm if all ranks can. */
void cc_mpi_vote(struct cc_mpi_comm *comm);
/* Ends collcomm on the communicator, if it has started. */
void cc_mpi_leave(struct cc_mpi_comm *comm);
/* For MPI_Session_init(). */
void cc_mpi_note_session(void);

#pragma GCC visibility pop

#endif
