/* SPDX-License-Identifier: MIT */
/* Who has the adapter. It sends nothing through MPI to a process until it knows that one has. */
#ifndef CC_MPI_PRESENCE_H
#define CC_MPI_PRESENCE_H

#include "pmpi.h"

#pragma GCC visibility push(hidden)

/* For the end of MPI_Init(). The answer is the same on all ranks that ask. */
bool cc_mpi_all_have_adapter(void);

#pragma GCC visibility pop

#endif
