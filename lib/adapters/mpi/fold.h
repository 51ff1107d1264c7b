/* SPDX-License-Identifier: MIT */
#ifndef CC_MPI_FOLD_H
#define CC_MPI_FOLD_H

#include <collcomm.h>

/* One step of a reduction: rank @into's value becomes its own combined with that of rank @from. */
struct cc_mpi_step {
	int into, from;
};

#pragma GCC visibility push(hidden)

/*
 * Writes the @nranks - 1 steps that leave the result in rank 0's place. @hosts has an equal number
 * for ranks that share a host, or is NULL for rank order. @ranks is scratch for @nranks numbers.
 */
void cc_mpi_order_steps(struct cc_mpi_step *steps, int *hosts, int *ranks, int nranks);
/* Folds @nranks adjacent blocks of @count reals, of @unit bytes each. They are overwritten. */
void cc_mpi_fold(void *result, void *blocks, size_t count, const struct cc_mpi_step *steps,
		 int nranks, size_t unit, enum collcomm_op op);

#pragma GCC visibility pop

#endif
