// SPDX-License-Identifier: MIT
/*
 * Floating-point reductions on a communicator where collcomm is not running. The MPI only moves the
 * inputs, and we fold them, so the bits are the same before a start, after it, and without one.
 */
#include <stdlib.h>
#include <string.h>

#include "fallback.h"
#include "fold.h"

/* Up to so many bytes from all ranks together, one step in which each folds everything is best. */
#define GATHERED_BYTES (16 << 10)
/* A step moves about this much from each rank, so scratch memory does not grow with the count. */
#define SLICE_BYTES (512 << 10)

/* The bytes of a slice that each rank folds. */
struct slice {
	int sizes[CC_MPI_MAX_RANKS], offsets[CC_MPI_MAX_RANKS];
};

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

static bool succeeded(struct cc_mpi_call *call, int err)
{
	call->error = err;
	call->raised = err;
	return !err;
}

static char *allocate(struct cc_mpi_call *call, size_t size)
{
	char *scratch = malloc(size);

	if (!scratch)
		cc_mpi_fail(call, MPI_ERR_NO_MEM, "no memory for %zu bytes of scratch", size);
	return scratch;
}

/* Sends each rank its part of @send, and folds this rank's parts into @result. */
static bool fold_slice(struct cc_mpi_call *call, const char *send, const struct slice *slice,
		       char *scratch, char *result, size_t unit, enum collcomm_op op)
{
	const struct cc_mpi_comm *comm = call->comm;
	int size = slice->sizes[comm->rank];
	struct slice received;

	for (int rank = 0; rank < comm->nranks; rank++) {
		received.sizes[rank] = size;
		received.offsets[rank] = rank * size;
	}
	if (!succeeded(call, pmpi.Alltoallv(send, slice->sizes, slice->offsets, pmpi.type_byte,
					    scratch, received.sizes, received.offsets,
					    pmpi.type_byte, comm->handle)))
		return false;
	cc_mpi_fold(result, scratch, size / unit, comm->nranks, unit, op);
	return true;
}

static void gather_and_fold(struct cc_mpi_call *call, const char *send, char *recv, size_t count,
			    size_t unit, enum collcomm_op op)
{
	const struct cc_mpi_comm *comm = call->comm;
	size_t size = count * unit;
	char *all = allocate(call, size * comm->nranks);

	if (all && succeeded(call, pmpi.Allgather(send, size, pmpi.type_byte, all, size,
						  pmpi.type_byte, comm->handle)))
		cc_mpi_fold(recv, all, count, comm->nranks, unit, op);
	free(all);
}

void cc_mpi_fallback_allreduce(struct cc_mpi_call *call, const char *send, char *recv, size_t count,
			       size_t unit, enum collcomm_op op)
{
	const struct cc_mpi_comm *comm = call->comm;
	size_t most = smaller(count, SLICE_BYTES / unit);
	struct slice slice;
	char *scratch;

	if (count * unit * comm->nranks <= GATHERED_BYTES) {
		gather_and_fold(call, send, recv, count, unit, op);
		return;
	}
	scratch = allocate(call, (most + comm->nranks) * unit);
	for (size_t done = 0; !call->error && done < count; done += most) {
		size_t length = smaller(most, count - done);
		char *results = recv + done * unit;

		for (int rank = 0; rank < comm->nranks; rank++) {
			slice.offsets[rank] = length * rank / comm->nranks * unit;
			slice.sizes[rank] =
				length * (rank + 1) / comm->nranks * unit - slice.offsets[rank];
		}
		if (fold_slice(call, send + done * unit, &slice, scratch,
			       results + slice.offsets[comm->rank], unit, op))
			succeeded(call, pmpi.Allgatherv(MPI_IN_PLACE, 0, pmpi.type_byte, results,
							slice.sizes, slice.offsets, pmpi.type_byte,
							comm->handle));
	}
	free(scratch);
}

/* Each step packs a piece of every share, since MPI's offsets could not reach far into @send. */
void cc_mpi_fallback_reduce_scatter(struct cc_mpi_call *call, const char *send, char *recv,
				    const size_t *shares, size_t unit, enum collcomm_op op)
{
	const struct cc_mpi_comm *comm = call->comm;
	size_t largest = 1, most, room;
	struct slice slice;
	char *packed;

	for (int rank = 0; rank < comm->nranks; rank++)
		if (shares[rank] > largest)
			largest = shares[rank];
	most = smaller(largest, SLICE_BYTES / unit / comm->nranks);
	room = most * unit * comm->nranks;
	packed = allocate(call, 2 * room);
	for (size_t done = 0; packed && !call->error && done < largest; done += most) {
		const char *share = send;

		for (int rank = 0; rank < comm->nranks; rank++) {
			size_t first = smaller(done, shares[rank]);

			slice.offsets[rank] = rank * most * unit;
			slice.sizes[rank] = smaller(most, shares[rank] - first) * unit;
			memcpy(packed + slice.offsets[rank], share + first * unit,
			       slice.sizes[rank]);
			share += shares[rank] * unit;
		}
		fold_slice(call, packed, &slice, packed + room,
			   recv + smaller(done, shares[comm->rank]) * unit, unit, op);
	}
	free(packed);
}
