/* SPDX-License-Identifier: MIT */
#ifndef CC_MPI_JOB_ID_H
#define CC_MPI_JOB_ID_H

#include "pmpi.h"

#pragma GCC visibility push(hidden)

/* Returns false if the launcher does not say which MPI_COMM_WORLD this process belongs to. */
bool cc_mpi_find_job_id(uint64_t *id);

#pragma GCC visibility pop

#endif
