// SPDX-License-Identifier: MIT
#include "arrival.h"
#include "join.h"
#include "offer.h"

__thread unsigned int cc_mpi_group_depth;

bool cc_mpi_all_have_blocks(struct cc_mpi_array counts, MPI_Comm handle)
{
	const struct cc_mpi_comm *comm = cc_mpi_ready() ? cc_mpi_look_up(handle) : NULL;

	if (!comm || !comm->suits)
		return false;
	for (int rank = 0; counts.values && rank < comm->nranks; rank++)
		if (!cc_mpi_at(counts, rank))
			return false;
	return true;
}

/* For the calls in which the choice takes more than finding a started communicator. */
bool cc_mpi_offer(struct cc_mpi_call *call, MPI_Comm handle, enum cc_mpi_kind kind)
{
	struct cc_mpi_comm *comm = cc_mpi_look_up(handle);

	call->comm = comm;
	if (!comm || !comm->suits)
		return false;
	if (cc_mpi_group_depth) {
		cc_mpi_fail(call, MPI_ERR_OTHER,
			    "this cannot be called in a group of collcomm; end the group first");
		return true;
	}
	if (kind == CC_MPI_ROOTED && (comm->ours || comm->may_start) && !cc_mpi_all_arrive(comm))
		return false;
	if (comm->may_start)
		cc_mpi_vote(comm);
	if (comm->ours) {
		cc_mpi_count_taken(comm);
		return true;
	}
	if (kind != CC_MPI_FLOATING || !comm->suits)
		return false;
	cc_mpi_count_passed();
	return true;
}
