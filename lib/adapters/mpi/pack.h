/* SPDX-License-Identifier: MIT */
/* Between a datatype's layout and plain bytes, at any size. */
#ifndef CC_MPI_PACK_H
#define CC_MPI_PACK_H

#include "types.h"

enum cc_mpi_direction {
	CC_MPI_PACK,
	CC_MPI_UNPACK
};

/* Returns an error code, for which the MPI has called an error handler. */
int cc_mpi_convert(enum cc_mpi_direction direction, uintptr_t address, size_t count,
		   const struct cc_mpi_type *type, char *bytes, MPI_Comm comm);

#endif
