/* SPDX-License-Identifier: MIT */
/* The adapter starts at the end of MPI_Init(), if all ranks have it, and ends in MPI_Finalize(). */
#ifndef CC_MPI_START_H
#define CC_MPI_START_H

#include "pmpi.h"

#pragma GCC visibility push(hidden)

extern bool cc_mpi_started;
/* Whether this process has ever called MPI_Session_init(). */
extern bool cc_mpi_has_sessions;

/* It may be called more than once, since one binding's MPI_Init() may call another's. */
void cc_mpi_start(void);
/* Prints a line on stderr. */
__attribute__((format(printf, 1, 2))) void cc_mpi_warn(const char *format, ...);
/* Prints a line on stderr if COLLCOMM_DEBUG is set. */
__attribute__((format(printf, 1, 2))) void cc_mpi_debug(const char *format, ...);

#pragma GCC visibility pop

/* Nothing else of the adapter may be used, and no handle understood, until this is true. */
static inline bool cc_mpi_ready(void)
{
	/* Pairs with the release in start(). */
	return likely(__atomic_load_n(&cc_mpi_started, __ATOMIC_ACQUIRE));
}

static inline void cc_mpi_note_session(void)
{
	__atomic_store_n(&cc_mpi_has_sessions, true, __ATOMIC_RELAXED);
}

#endif
