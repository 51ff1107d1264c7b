// SPDX-License-Identifier: MIT
/* Both families pack to the bare bytes of the elements, which is what a dense buffer holds. */
#include <pthread.h>
#include <string.h>

#include "pack.h"

#define GIB (1 << 30)

/* MPI_Pack() counts bytes in an int, but a message to oneself has no such limit. */
static int convert_huge(enum cc_mpi_direction direction, void *typed, MPI_Datatype type,
			char *bytes, size_t size)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static MPI_Comm alone;
	MPI_Datatype parts[2] = { pmpi.type_null, pmpi.type_byte }, flat;
	int lengths[2] = { size / GIB, size % GIB };
	MPI_Aint places[2] = { 0, size - size % GIB };
	int err = pmpi.Type_contiguous(GIB, pmpi.type_byte, &parts[0]);

	if (err)
		return err;
	err = pmpi.Type_create_struct(2, lengths, places, parts, &flat);
	pmpi.Type_free(&parts[0]);
	if (err)
		return err;
	err = pmpi.Type_commit(&flat);
	pthread_mutex_lock(&lock);
	if (!err && !alone)
		err = pmpi.Comm_split(pmpi.comm_self, 0, 0, &alone);
	if (!err && direction == CC_MPI_PACK)
		err = pmpi.Sendrecv(typed, 1, type, 0, 0, bytes, 1, flat, 0, 0, alone,
				    MPI_STATUS_IGNORE);
	else if (!err)
		err = pmpi.Sendrecv(bytes, 1, flat, 0, 0, typed, 1, type, 0, 0, alone,
				    MPI_STATUS_IGNORE);
	pthread_mutex_unlock(&lock);
	pmpi.Type_free(&flat);
	return err;
}

static int convert_piece(enum cc_mpi_direction direction, void *typed, int count, MPI_Datatype type,
			 char *bytes, size_t size, MPI_Comm comm)
{
	int position = 0;

	if (size > INT_MAX)
		return convert_huge(direction, typed, type, bytes, size);
	if (direction == CC_MPI_PACK)
		return pmpi.Pack(typed, count, type, bytes, size, &position, comm);
	return pmpi.Unpack(bytes, size, &position, typed, count, type, comm);
}

/* MPICH takes MPI_BOTTOM for a null pointer here, so this measures from another address. */
static int convert_from_bottom(enum cc_mpi_direction direction, int count, MPI_Datatype type,
			       char *bytes, size_t size, MPI_Comm comm)
{
	static char anchor;
	MPI_Aint back = -(MPI_Aint)&anchor;
	MPI_Datatype shifted;
	int err = pmpi.Type_create_struct(1, &count, &back, &type, &shifted);

	if (err)
		return err;
	err = pmpi.Type_commit(&shifted);
	err = err ?: convert_piece(direction, &anchor, 1, shifted, bytes, size, comm);
	pmpi.Type_free(&shifted);
	return err;
}

int cc_mpi_convert(enum cc_mpi_direction direction, uintptr_t address, size_t count,
		   const struct cc_mpi_type *type, char *bytes, MPI_Comm comm)
{
	int err = MPI_SUCCESS;

	while (!err && count && type->size) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): it may count from MPI_BOTTOM. */
		void *typed = (void *)address;
		size_t most = type->dense ? count : GIB / type->size ?: 1;
		size_t piece = count < most ? count : most, size = piece * type->size;

		if (!typed)
			err = convert_from_bottom(direction, piece, type->handle, bytes, size,
						  comm);
		else if (!type->dense)
			err = convert_piece(direction, typed, piece, type->handle, bytes, size,
					    comm);
		else if (direction == CC_MPI_PACK)
			memcpy(bytes, typed, size);
		else
			memcpy(typed, bytes, size);
		address += piece * type->extent;
		bytes += size;
		count -= piece;
	}
	return err;
}
