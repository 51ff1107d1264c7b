/* SPDX-License-Identifier: MIT */
/*
 * A buffer of MPI's as plain bytes: the buffer itself if its layout allows, or else a packed copy.
 * Peers cannot tell which, so ranks may describe the same data differently.
 */
#ifndef CC_MPI_VIEW_H
#define CC_MPI_VIEW_H

#include <stdlib.h>

#include "call.h"
#include "pack.h"

/* As much as collcomm takes. */
#define CC_MPI_MAX_BYTES ((size_t)1 << 48)

enum cc_mpi_need {
	CC_MPI_ANYWHERE,
	CC_MPI_ALIGNED, /* for arithmetic */
	CC_MPI_COPIED,
};

struct cc_mpi_view {
	struct cc_mpi_type type;
	uintptr_t address;
	size_t count; /* elements in a block */
	size_t block; /* its bytes */
	char *bytes;
	bool copied;
	void *allocated;
	_Alignas(8) char small[256];
};

/* An array of int, or from a large-count call, of MPI_Count or MPI_Aint. */
struct cc_mpi_array {
	const void *values;
	bool large;
};

#define CC_MPI_ARRAY(values) ((struct cc_mpi_array){ values, sizeof(*(values)) > sizeof(int) })

/* A view with a count for each rank. */
struct cc_mpi_uneven_view {
	struct cc_mpi_view view;
	struct cc_mpi_array counts, displacements;
	size_t *sizes, *offsets; /* by rank, in @view.bytes */
	struct cc_mpi_table table; /* holds those two, and must be closed too */
};

#pragma GCC visibility push(hidden)

void cc_mpi_fail_to_describe(struct cc_mpi_call *call, int class);
/* Every view must be opened, if only on nothing, and closed. */
void cc_mpi_open_any(struct cc_mpi_call *call, struct cc_mpi_view *view, const void *buffer,
		     MPI_Count count, MPI_Datatype type, int nblocks, enum cc_mpi_need need);
void cc_mpi_open_uneven(struct cc_mpi_call *call, struct cc_mpi_uneven_view *uneven,
			const void *buffer, struct cc_mpi_array counts,
			struct cc_mpi_array displacements, MPI_Datatype type,
			enum cc_mpi_need need);
void cc_mpi_copy_blocks(struct cc_mpi_call *call, enum cc_mpi_direction direction,
			struct cc_mpi_view *view, int first, int nblocks);
void cc_mpi_sync_uneven(struct cc_mpi_call *call, enum cc_mpi_direction direction,
			struct cc_mpi_uneven_view *uneven, int first, int nblocks);

#pragma GCC visibility pop

static inline MPI_Count cc_mpi_at(struct cc_mpi_array array, int index)
{
	_Static_assert(sizeof(MPI_Aint) == sizeof(MPI_Count), "large arrays are read alike");

	return array.large ? ((const MPI_Count *)array.values)[index] :
			     ((const int *)array.values)[index];
}

/* Whether it is the address of data, and not MPI_BOTTOM or MPI_IN_PLACE. */
static inline bool cc_mpi_is_address(const void *buffer)
{
	return buffer && buffer != MPI_IN_PLACE;
}

/* For a buffer that this rank does not use, whose other arguments may then be anything. */
static inline void cc_mpi_open_nothing(struct cc_mpi_view *view)
{
	view->block = 0;
	view->bytes = NULL;
	view->copied = false;
	view->allocated = NULL;
}

static inline void cc_mpi_open(struct cc_mpi_call *call, struct cc_mpi_view *view,
			       const void *buffer, MPI_Count count, MPI_Datatype type, int nblocks,
			       enum cc_mpi_need need)
{
	const struct cc_mpi_basic *basic = cc_mpi_find_basic(type);

	if (unlikely(!basic->size || count < 0 || count > INT_MAX || !cc_mpi_is_address(buffer) ||
		     need == CC_MPI_COPIED ||
		     (need == CC_MPI_ALIGNED && (uintptr_t)buffer & (basic->unit - 1)))) {
		cc_mpi_open_any(call, view, buffer, count, type, nblocks, need);
		return;
	}
	cc_mpi_open_nothing(view);
	view->block = count * basic->size;
	view->bytes = (char *)buffer;
}

/* Brings some blocks of a copy, or of the buffer behind it, up to date. */
static inline void cc_mpi_sync(struct cc_mpi_call *call, enum cc_mpi_direction direction,
			       struct cc_mpi_view *view, int first, int nblocks)
{
	if (unlikely(view->copied))
		cc_mpi_copy_blocks(call, direction, view, first, nblocks);
}

static inline void cc_mpi_close(struct cc_mpi_view *view)
{
	if (unlikely(view->allocated))
		free(view->allocated);
}

#endif
