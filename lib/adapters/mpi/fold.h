/* SPDX-License-Identifier: MIT */
#ifndef CC_MPI_FOLD_H
#define CC_MPI_FOLD_H

#include <collcomm.h>

#pragma GCC visibility push(hidden)

/* Folds @nranks adjacent blocks of @count reals, of @unit bytes each. The first is overwritten. */
void cc_mpi_fold(void *result, void *blocks, size_t count, int nranks, size_t unit,
		 enum collcomm_op op);

#pragma GCC visibility pop

#endif
