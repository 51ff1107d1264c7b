// SPDX-License-Identifier: MIT
/* Chooses who makes a call, where that takes more than finding a started communicator. */
#include "arrival.h"
#include "collectives.h"
#include "join.h"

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

/* Budgets differ between processes, so the ranks vote, at counts of calls that all share. */
bool cc_mpi_offer(struct cc_mpi_call *call, MPI_Comm handle, enum cc_mpi_kind kind)
{
	struct cc_mpi_comm *comm = cc_mpi_look_up(handle);
	bool votes;

	call->comm = comm;
	if (!comm || !comm->suits)
		return false;
	if (cc_mpi_group_depth) {
		cc_mpi_fail(call, MPI_ERR_OTHER,
			    "this cannot be called in a group of collcomm; end the group first");
		return true;
	}
	votes = comm->offered == comm->next_vote;
	if (kind == CC_MPI_ROOTED && (comm->ours || votes) && !cc_mpi_all_arrive(comm))
		return false;
	if (votes)
		cc_mpi_vote(comm);
	if (comm->ours) {
		cc_mpi_count_taken(comm);
		return true;
	}
	comm->offered++;
	if (kind != CC_MPI_FLOATING || !comm->suits)
		return false;
	cc_mpi_count_passed();
	return true;
}
