/* SPDX-License-Identifier: MIT */
/* One call that we have taken. After its first failure its other steps do nothing. */
#ifndef CC_MPI_CALL_H
#define CC_MPI_CALL_H

#include "comms.h"

/* Below this, waiting for all ranks before a rooted call costs more than taking it gains. */
#define CC_MPI_MIN_ROOTED_BYTES (256 << 10)

enum cc_mpi_kind {
	/* Every rank needs data from every other, so under any MPI it waits for them. */
	CC_MPI_SYNCHRONIZING,
	/* The same, and its result's bits depend on who computes it. */
	CC_MPI_FLOATING,
	/* The MPI may let some ranks return before others have come. */
	CC_MPI_ROOTED,
};

struct cc_mpi_call {
	const char *name;
	struct cc_mpi_comm *comm;
	int error; /* an error code of MPI */
	bool raised; /* the MPI has called the error handler already */
	bool made; /* collcomm has had the call */
};

#pragma GCC visibility push(hidden)

/* How many groups of collcomm the program has open on this thread. */
extern __thread unsigned int cc_mpi_group_depth __attribute__((tls_model("initial-exec")));

bool cc_mpi_offer(struct cc_mpi_call *call, MPI_Comm handle, enum cc_mpi_kind kind);
__attribute__((cold, format(printf, 3, 4))) void cc_mpi_fail(struct cc_mpi_call *call, int class,
							     const char *format, ...);
__attribute__((cold)) void cc_mpi_fail_in_collcomm(struct cc_mpi_call *call, int err);
__attribute__((cold)) int cc_mpi_raise(struct cc_mpi_call *call);

#pragma GCC visibility pop

/*
 * Begins a call, or returns false to pass it on, alike on all ranks. A floating-point reduction is
 * begun even where collcomm has not started, and must then go to fallback.c.
 */
static inline bool cc_mpi_take(struct cc_mpi_call *call, const char *name, MPI_Comm handle,
			       enum cc_mpi_kind kind)
{
	struct cc_mpi_comm *comm = cc_mpi_find_recent(handle);

	*call = (struct cc_mpi_call){ name, .comm = comm };
	if (unlikely(!comm || !comm->ours || kind == CC_MPI_ROOTED || cc_mpi_group_depth))
		return cc_mpi_offer(call, handle, kind);
	cc_mpi_count_taken(comm);
	return true;
}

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
