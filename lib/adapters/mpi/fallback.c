// SPDX-License-Identifier: MIT
/*
 * Floating-point reductions on a communicator where collcomm is not running. The MPI only moves the
 * inputs, and we fold them, so the bits are the same with a start, without one, and after the end.
 */
#include <stdlib.h>
#include <string.h>

#include "fallback.h"
#include "fold.h"
#include "world.h"

/* Up to so many bytes from all ranks together, one step in which each folds everything is best. */
#define GATHERED_BYTES (16 << 10)
/* A step moves about this much from each rank, so scratch memory does not grow with the count. */
#define SLICE_BYTES (512 << 10)

/* One call's tables, by rank. They are one allocation, which starts at @steps. */
struct tables {
	struct cc_mpi_step *steps;
	int *sizes, *offsets; /* the bytes of a slice that each rank folds */
	int *received_sizes, *received_offsets;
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

static void *allocate(struct cc_mpi_call *call, size_t size)
{
	void *scratch = malloc(size);

	if (!scratch)
		cc_mpi_fail(call, MPI_ERR_NO_MEM, "no memory for %zu bytes of scratch", size);
	return scratch;
}

/* It is collective, since the order of the steps depends on which ranks share a host. */
static bool make_tables(struct cc_mpi_call *call, struct tables *tables)
{
	int nranks = call->comm->nranks, *hosts;

	tables->steps = allocate(call, nranks * (sizeof(*tables->steps) + 4 * sizeof(int)));
	if (!tables->steps)
		return false;
	tables->sizes = (int *)(tables->steps + nranks);
	tables->offsets = tables->sizes + nranks;
	tables->received_sizes = tables->offsets + nranks;
	tables->received_offsets = tables->received_sizes + nranks;
	hosts = cc_mpi_order.strict ? NULL : tables->sizes;
	if (hosts &&
	    !succeeded(call, pmpi.Allgather(&cc_mpi_order.host, sizeof(int), pmpi.type_byte, hosts,
					    sizeof(int), pmpi.type_byte, call->comm->handle))) {
		free(tables->steps);
		return false;
	}
	cc_mpi_order_steps(tables->steps, hosts, tables->offsets, nranks);
	return true;
}

/* Sends each rank its part of @send, and folds this rank's parts into @result. */
static bool fold_slice(struct cc_mpi_call *call, const char *send, const struct tables *tables,
		       char *scratch, char *result, size_t unit, enum collcomm_op op)
{
	const struct cc_mpi_comm *comm = call->comm;
	int size = tables->sizes[comm->rank];

	for (int rank = 0; rank < comm->nranks; rank++) {
		tables->received_sizes[rank] = size;
		tables->received_offsets[rank] = rank * size;
	}
	if (!succeeded(call,
		       pmpi.Alltoallv(send, tables->sizes, tables->offsets, pmpi.type_byte, scratch,
				      tables->received_sizes, tables->received_offsets,
				      pmpi.type_byte, comm->handle)))
		return false;
	cc_mpi_fold(result, scratch, size / unit, tables->steps, comm->nranks, unit, op);
	return true;
}

static void gather_and_fold(struct cc_mpi_call *call, const char *send, char *recv, size_t count,
			    const struct cc_mpi_step *steps, size_t unit, enum collcomm_op op)
{
	const struct cc_mpi_comm *comm = call->comm;
	size_t size = count * unit;
	char *all = allocate(call, size * comm->nranks);

	if (all && succeeded(call, pmpi.Allgather(send, size, pmpi.type_byte, all, size,
						  pmpi.type_byte, comm->handle)))
		cc_mpi_fold(recv, all, count, steps, comm->nranks, unit, op);
	free(all);
}

void cc_mpi_fallback_allreduce(struct cc_mpi_call *call, const char *send, char *recv, size_t count,
			       size_t unit, enum collcomm_op op)
{
	const struct cc_mpi_comm *comm = call->comm;
	size_t most = smaller(count, SLICE_BYTES / unit);
	struct tables tables;
	char *scratch;

	if (!make_tables(call, &tables))
		return;
	if (count * unit * comm->nranks <= GATHERED_BYTES) {
		gather_and_fold(call, send, recv, count, tables.steps, unit, op);
		free(tables.steps);
		return;
	}
	scratch = allocate(call, (most + comm->nranks) * unit);
	for (size_t done = 0; !call->error && done < count; done += most) {
		size_t length = smaller(most, count - done);
		char *results = recv + done * unit;

		for (int rank = 0; rank < comm->nranks; rank++) {
			tables.offsets[rank] = length * rank / comm->nranks * unit;
			tables.sizes[rank] =
				length * (rank + 1) / comm->nranks * unit - tables.offsets[rank];
		}
		if (fold_slice(call, send + done * unit, &tables, scratch,
			       results + tables.offsets[comm->rank], unit, op))
			succeeded(call, pmpi.Allgatherv(MPI_IN_PLACE, 0, pmpi.type_byte, results,
							tables.sizes, tables.offsets,
							pmpi.type_byte, comm->handle));
	}
	free(scratch);
	free(tables.steps);
}

/* Each step packs a piece of every share, since MPI's offsets could not reach far into @send. */
void cc_mpi_fallback_reduce_scatter(struct cc_mpi_call *call, const char *send, char *recv,
				    const size_t *shares, size_t unit, enum collcomm_op op)
{
	const struct cc_mpi_comm *comm = call->comm;
	size_t largest = 1, most, room;
	struct tables tables;
	char *packed;

	if (!make_tables(call, &tables))
		return;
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

			tables.offsets[rank] = rank * most * unit;
			tables.sizes[rank] = smaller(most, shares[rank] - first) * unit;
			memcpy(packed + tables.offsets[rank], share + first * unit,
			       tables.sizes[rank]);
			share += shares[rank] * unit;
		}
		fold_slice(call, packed, &tables, packed + room,
			   recv + smaller(done, shares[comm->rank]) * unit, unit, op);
	}
	free(packed);
	free(tables.steps);
}
