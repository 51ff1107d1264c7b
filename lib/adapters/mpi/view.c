// SPDX-License-Identifier: MIT
#include "view.h"

void cc_mpi_fail_to_describe(struct cc_mpi_call *call, int class)
{
	cc_mpi_fail(call, class, "%s",
		    class == MPI_ERR_TYPE ? "a datatype is null or not valid" :
					    "no memory to decode a datatype");
}

static void begin(struct cc_mpi_call *call, struct cc_mpi_view *view, const void *buffer,
		  MPI_Datatype type)
{
	int class = call->error ? MPI_SUCCESS : cc_mpi_describe(&view->type, type);

	cc_mpi_open_nothing(view);
	view->address = (uintptr_t)buffer;
	if (class)
		cc_mpi_fail_to_describe(call, class);
}

/* Returns 0 after a failure. */
static size_t measure(struct cc_mpi_call *call, const struct cc_mpi_view *view, MPI_Count count)
{
	size_t size = 0;

	if (call->error)
		return 0;
	if (count < 0)
		cc_mpi_fail(call, MPI_ERR_COUNT, "a count is %lld; it must not be negative",
			    (long long)count);
	else if (__builtin_mul_overflow(count, view->type.size, &size) || size > CC_MPI_MAX_BYTES)
		cc_mpi_fail(call, MPI_ERR_COUNT, "%lld elements of %zu bytes are over 2^48 bytes",
			    (long long)count, view->type.size);
	return call->error ? 0 : size;
}

static bool suits(const struct cc_mpi_view *view, enum cc_mpi_need need)
{
	if (need == CC_MPI_ALIGNED && view->address % view->type.basic->unit)
		return false;
	return view->type.dense && need != CC_MPI_COPIED;
}

static void place(struct cc_mpi_call *call, struct cc_mpi_view *view, const void *buffer,
		  size_t total, enum cc_mpi_need need)
{
	view->bytes = view->small;
	if (call->error || !total)
		return;
	if (buffer == MPI_IN_PLACE) {
		cc_mpi_fail(call, MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer");
	} else if (!buffer && view->type.dense) {
		cc_mpi_fail(call, MPI_ERR_BUFFER, "a buffer of %zu bytes is NULL", total);
	} else if (suits(view, need)) {
		view->bytes = (char *)buffer;
	} else {
		view->copied = true;
		if (total <= sizeof(view->small))
			return;
		view->allocated = malloc(total);
		view->bytes = view->allocated;
		if (!view->allocated)
			cc_mpi_fail(call, MPI_ERR_NO_MEM, "no memory to pack %zu bytes", total);
	}
}

void cc_mpi_open_any(struct cc_mpi_call *call, struct cc_mpi_view *view, const void *buffer,
		     MPI_Count count, MPI_Datatype type, int nblocks, enum cc_mpi_need need)
{
	begin(call, view, buffer, type);
	view->count = count;
	view->block = measure(call, view, count);
	place(call, view, buffer, view->block * nblocks, need);
}

/* Displacements may be negative, which collcomm's offsets cannot. */
static void follow_displacements(struct cc_mpi_uneven_view *uneven, int nranks)
{
	MPI_Count lowest = 0;

	for (int rank = 0; rank < nranks; rank++)
		if (uneven->sizes[rank] && cc_mpi_at(uneven->displacements, rank) < lowest)
			lowest = cc_mpi_at(uneven->displacements, rank);
	for (int rank = 0; rank < nranks; rank++) {
		size_t offset = (size_t)cc_mpi_at(uneven->displacements, rank) - lowest;

		uneven->offsets[rank] = uneven->sizes[rank] ? offset * uneven->view.type.size : 0;
	}
	uneven->view.bytes += lowest * uneven->view.type.extent;
}

void cc_mpi_open_uneven(struct cc_mpi_call *call, struct cc_mpi_uneven_view *uneven,
			const void *buffer, struct cc_mpi_array counts,
			struct cc_mpi_array displacements, MPI_Datatype type, enum cc_mpi_need need)
{
	struct cc_mpi_view *view = &uneven->view;
	int nranks = call->comm->nranks;
	size_t total = 0;

	begin(call, view, buffer, type);
	uneven->sizes = cc_mpi_open_table(call, &uneven->table, 2 * (size_t)nranks);
	if (!uneven->sizes)
		return;
	uneven->offsets = uneven->sizes + nranks;
	if (!counts.values || !displacements.values) {
		cc_mpi_fail(call, MPI_ERR_ARG, "the counts or the displacements are NULL");
		return;
	}
	uneven->counts = counts;
	uneven->displacements = displacements;
	for (int rank = 0; rank < nranks; rank++) {
		uneven->sizes[rank] = measure(call, view, cc_mpi_at(counts, rank));
		uneven->offsets[rank] = total;
		total += uneven->sizes[rank];
	}
	place(call, view, buffer, total, need);
	if (!call->error && !view->copied)
		follow_displacements(uneven, nranks);
}

static void convert(struct cc_mpi_call *call, enum cc_mpi_direction direction,
		    struct cc_mpi_view *view, MPI_Count first, size_t count, size_t offset)
{
	if (call->error)
		return;
	call->error = cc_mpi_convert(direction, view->address + first * view->type.extent, count,
				     &view->type, view->bytes + offset, call->comm->handle);
	call->raised = call->error;
}

void cc_mpi_copy_blocks(struct cc_mpi_call *call, enum cc_mpi_direction direction,
			struct cc_mpi_view *view, int first, int nblocks)
{
	convert(call, direction, view, first * view->count, nblocks * view->count,
		first * view->block);
}

void cc_mpi_sync_uneven(struct cc_mpi_call *call, enum cc_mpi_direction direction,
			struct cc_mpi_uneven_view *uneven, int first, int nblocks)
{
	for (int rank = first; uneven->view.copied && rank < first + nblocks; rank++)
		convert(call, direction, &uneven->view, cc_mpi_at(uneven->displacements, rank),
			cc_mpi_at(uneven->counts, rank), uneven->offsets[rank]);
}
