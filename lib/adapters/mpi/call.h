/* SPDX-License-Identifier: MIT */
/* One call that we have taken. After its first failure its other steps do nothing. */
#ifndef CC_MPI_CALL_H
#define CC_MPI_CALL_H

#include "record.h"

/* Numbers for each rank. Those of a small communicator need no allocation. */
struct cc_mpi_table {
	size_t *values;
	size_t few[16];
};

struct cc_mpi_call {
	const char *name;
	struct cc_mpi_comm *comm;
	int error; /* an error code of MPI */
	bool raised; /* the MPI has called the error handler already */
	bool made; /* collcomm has had the call */
};

#pragma GCC visibility push(hidden)

/* Returns NULL after a failure. It may be closed in either case. */
size_t *cc_mpi_open_table(struct cc_mpi_call *call, struct cc_mpi_table *table, size_t count);
void cc_mpi_close_table(struct cc_mpi_table *table);
__attribute__((cold, format(printf, 3, 4))) void cc_mpi_fail(struct cc_mpi_call *call, int class,
							     const char *format, ...);
__attribute__((cold)) void cc_mpi_fail_in_collcomm(struct cc_mpi_call *call, int err);
__attribute__((cold)) int cc_mpi_raise(struct cc_mpi_call *call);

#pragma GCC visibility pop

/* Takes the result of the call of collcomm. */
static inline void cc_mpi_made(struct cc_mpi_call *call, int err)
{
	call->made = true;
	if (unlikely(err))
		cc_mpi_fail_in_collcomm(call, err);
}

static inline void cc_mpi_check_root(struct cc_mpi_call *call, int root)
{
	if (unlikely(root < 0 || root >= call->comm->nranks))
		cc_mpi_fail(call, MPI_ERR_ROOT, "root is %d; it must be 0 to %d", root,
			    call->comm->nranks - 1);
}

static inline int cc_mpi_finish(struct cc_mpi_call *call)
{
	return unlikely(call->error) ? cc_mpi_raise(call) : MPI_SUCCESS;
}

#endif
