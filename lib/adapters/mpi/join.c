// SPDX-License-Identifier: MIT
/* Starts collcomm on a communicator, inside a collective that all of its ranks are making. */
#include <stdlib.h>

#include "join.h"
#include "report.h"
#include "world.h"

/* Each holds some shared memory, and a program may keep as many as its MPI allows. */
#define MAX_STARTED 1024

/* The ranks combine theirs by a bitwise and. */
struct ballot {
	uint64_t tag;
	uint8_t has_room;
	uint8_t has_no_session;
};

static unsigned int started;
static bool has_sessions;

void cc_mpi_note_session(void)
{
	__atomic_store_n(&has_sessions, true, __ATOMIC_RELAXED);
}

/*
 * A session's communicator may be used before MPI_Init() or after MPI_Finalize(), where the MPI
 * must compute its sums, so the MPI must compute them in between too. Nothing shows which
 * communicators are a session's, so a process that has one vetoes them all.
 */
static bool may_be_of_a_session(const struct cc_mpi_comm *comm)
{
	return comm->handle != pmpi.comm_world && __atomic_load_n(&has_sessions, __ATOMIC_RELAXED);
}

/*
 * Threads may start communicators of the same ranks at once, so the tag names rank 0's record. That
 * is not reused before all ranks have left collcomm_subset().
 */
static uint64_t propose_tag(const struct cc_mpi_comm *comm)
{
	return comm->rank ? UINT64_MAX : (uint64_t)cc_mpi_world_rank << 32 | comm->number;
}

static void join(struct cc_mpi_comm *comm, const int *ranks, uint64_t tag)
{
	int err = cc_mpi_make_subset(comm, ranks, tag);
	uint8_t joined = !err;

	cc_mpi_and_all(comm->handle, &joined, sizeof(joined));
	if (joined)
		return;
	cc_mpi_debug("a communicator of %d ranks is left to the MPI: %s", comm->nranks,
		     err ? collcomm_last_error() : "collcomm did not start on another rank");
	collcomm_destroy(comm->ours);
	comm->ours = NULL;
}

void cc_mpi_vote(struct cc_mpi_comm *comm)
{
	unsigned int others = __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED);
	int *ranks = malloc(comm->nranks * sizeof(*ranks));
	struct ballot ballot = { propose_tag(comm), .has_no_session = !may_be_of_a_session(comm) };

	ballot.has_room = (others < MAX_STARTED || comm->handle == pmpi.comm_world) && ranks &&
			  cc_mpi_find_world_ranks(comm->handle, comm->nranks, ranks);
	cc_mpi_and_all(comm->handle, &ballot, sizeof(ballot));
	comm->may_start = false;
	comm->suits = ballot.has_no_session;
	if (ballot.has_room && comm->suits)
		join(comm, ranks, ballot.tag);
	if (!comm->ours)
		__atomic_fetch_sub(&started, 1, __ATOMIC_RELAXED);
	free(ranks);
}

void cc_mpi_leave(struct cc_mpi_comm *comm)
{
	if (!comm->ours)
		return;
	/* MPI would end the job for an error from a callback, and the peers get their own. */
	if (collcomm_destroy(comm->ours))
		cc_mpi_warn("%s", collcomm_last_error());
	comm->ours = NULL;
	__atomic_fetch_sub(&started, 1, __ATOMIC_RELAXED);
}
