// SPDX-License-Identifier: MIT
#include "echo.h"
#include "types.h"

void cc_mpi_make_echo(struct cc_mpi_comm *comm, enum cc_mpi_echo kind)
{
	MPI_Op op = cc_mpi_ops[COLLCOMM_BAND];
	uint8_t in = 0, out;

	comm->echoes[kind]++;
	if (kind == CC_MPI_ECHO_BARRIER)
		pmpi.Barrier(comm->handle);
	else if (kind == CC_MPI_ECHO_BCAST)
		pmpi.Bcast(&in, 1, pmpi.type_byte, 0, comm->handle);
	else if (kind == CC_MPI_ECHO_REDUCE)
		pmpi.Reduce(&in, &out, 1, pmpi.type_byte, op, 0, comm->handle);
	else
		pmpi.Allreduce(&in, &out, 1, pmpi.type_byte, op, comm->handle);
}
