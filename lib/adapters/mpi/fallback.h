/* SPDX-License-Identifier: MIT */
/* Counts are of reals, which have @unit bytes each. */
#ifndef CC_MPI_FALLBACK_H
#define CC_MPI_FALLBACK_H

#include "call.h"

#pragma GCC visibility push(hidden)

void cc_mpi_fallback_allreduce(struct cc_mpi_call *call, const char *send, char *recv, size_t count,
			       size_t unit, enum collcomm_op op);
void cc_mpi_fallback_reduce_scatter(struct cc_mpi_call *call, const char *send, char *recv,
				    const size_t *shares, size_t unit, enum collcomm_op op);

#pragma GCC visibility pop

#endif
