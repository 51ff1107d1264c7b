/* SPDX-License-Identifier: MIT */
/* What MPI's datatypes and operations are in collcomm's terms. */
#ifndef CC_MPI_TYPES_H
#define CC_MPI_TYPES_H

#include <collcomm.h>

#include "pmpi.h"

#define CC_MPI_TYPE_BITS 8
#define CC_MPI_OPS (COLLCOMM_BXOR + 1)

/* A predefined datatype with no gaps. */
struct cc_mpi_basic {
	MPI_Datatype handle;
	uint8_t size; /* 0 in an empty place of the table */
	uint8_t unit; /* the size of a @dtype, of which a complex number has two */
	uint8_t parts;
	uint8_t dtype;
	uint8_t ops; /* a bit for each collcomm_op that means on it what MPI's does */
};

struct cc_mpi_type {
	MPI_Datatype handle;
	size_t size;
	MPI_Aint extent;
	bool dense; /* an array of it is its packed form */
	const struct cc_mpi_basic *basic; /* what all of its elements are, or NULL */
};

#pragma GCC visibility push(hidden)

/* Neither changes after the start. */
extern struct cc_mpi_basic cc_mpi_basics[1 << CC_MPI_TYPE_BITS];
extern MPI_Op cc_mpi_ops[CC_MPI_OPS];

void cc_mpi_types_init(void);
/* Returns MPI_SUCCESS or an error class. */
int cc_mpi_describe_derived(struct cc_mpi_type *type, MPI_Datatype handle);

#pragma GCC visibility pop

/* Returns its place in the table, or else the empty one where it would go. */
static inline struct cc_mpi_basic *cc_mpi_find_basic(MPI_Datatype handle)
{
	unsigned int place = cc_mpi_hash((uintptr_t)handle, CC_MPI_TYPE_BITS);

	while (unlikely(cc_mpi_basics[place].handle != handle) && cc_mpi_basics[place].size)
		place = (place + 1) % ARRAY_SIZE(cc_mpi_basics);
	return &cc_mpi_basics[place];
}

static inline int cc_mpi_describe(struct cc_mpi_type *type, MPI_Datatype handle)
{
	const struct cc_mpi_basic *basic = cc_mpi_find_basic(handle);

	if (unlikely(!basic->size))
		return cc_mpi_describe_derived(type, handle);
	*type = (struct cc_mpi_type){ handle, basic->size, basic->size, true, basic };
	return MPI_SUCCESS;
}

/* The bytes in a block, or -1 if the arguments are not valid. */
static inline int64_t cc_mpi_block_size(MPI_Count count, MPI_Datatype handle)
{
	MPI_Count size = cc_mpi_find_basic(handle)->size;
	int64_t bytes;

	if (unlikely(!size) &&
	    (!handle || handle == pmpi.type_null || pmpi.Type_size_x(handle, &size) || size < 0))
		return -1;
	return count < 0 || __builtin_mul_overflow(count, size, &bytes) ? -1 : bytes;
}

/* Returns a collcomm_op, or CC_MPI_OPS, which no datatype has a bit for. */
static inline unsigned int cc_mpi_find_op(MPI_Op handle)
{
	unsigned int op = 0;

	while (op < CC_MPI_OPS && unlikely(cc_mpi_ops[op] != handle))
		op++;
	return op;
}

#endif
