/* SPDX-License-Identifier: MIT */
/* The adapter starts at the first collective, so it needs no hook in any form of MPI_Init(). */
#ifndef CC_MPI_START_H
#define CC_MPI_START_H

#include "pmpi.h"

#pragma GCC visibility push(hidden)

extern bool cc_mpi_started;

bool cc_mpi_start(void);
/* Prints a line on stderr if COLLCOMM_DEBUG is set. */
__attribute__((format(printf, 1, 2))) void cc_mpi_debug(const char *format, ...);

#pragma GCC visibility pop

/* Nothing else of the adapter may be used, and no handle understood, until this is true. */
static inline bool cc_mpi_ready(void)
{
	return likely(__atomic_load_n(&cc_mpi_started, __ATOMIC_ACQUIRE)) || cc_mpi_start();
}

#endif
