/* SPDX-License-Identifier: MIT */
/*
 * MPICH sets up a communicator's shared memory in about its fifth barrier, broadcast or reduction,
 * and that call waits for all ranks. If it never saw the calls that we take, it would do so in a
 * later one, whose root the program may expect to return early. So each of the first few is
 * followed by a tiny one of the same kind through the MPI.
 */
#ifndef CC_MPI_ECHO_H
#define CC_MPI_ECHO_H

#include "call.h"

#pragma GCC visibility push(hidden)

__attribute__((cold)) void cc_mpi_make_echo(struct cc_mpi_comm *comm, enum cc_mpi_echo kind);

#pragma GCC visibility pop

static inline bool cc_mpi_needs_echo(const struct cc_mpi_comm *comm, enum cc_mpi_echo kind)
{
#ifdef OPEN_MPI
	return false;
#else
	return unlikely(comm->echoes[kind] < CC_MPI_ECHOES);
#endif
}

/* It follows only a success, since ranks that disagree would hang in it. */
static inline void cc_mpi_echo(struct cc_mpi_call *call, enum cc_mpi_echo kind)
{
	if (cc_mpi_needs_echo(call->comm, kind) && !call->error)
		cc_mpi_make_echo(call->comm, kind);
}

#endif
