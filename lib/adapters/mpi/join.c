// SPDX-License-Identifier: MIT
/* Starts collcomm on a communicator, inside a collective that all of its ranks are making. */
#include <stdlib.h>

#include "budget.h"
#include "join.h"
#include "start.h"

/* All ranks have voted by then, so only one that has failed in silence is this late. */
#define START_TIMEOUT_MS 30000
/* The least that MPI_TAG_UB may be. */
#define MAX_TAG 32767

/* The bits of a vote. */
#define HAS_ROOM 1
#define HAS_NO_SESSION 2

/* It is no AllReduce, which MPICH would count: see echo.h. */
static uint8_t common_bits(const struct cc_mpi_comm *comm, uint8_t mine)
{
	uint8_t all[CC_MPI_MAX_RANKS];

	if (pmpi.Allgather(&mine, 1, pmpi.type_byte, all, 1, pmpi.type_byte, comm->handle))
		return 0;
	for (int rank = 0; rank < comm->nranks; rank++)
		mine &= all[rank];
	return mine;
}

static int allgather(const void *mine, void *all, size_t size, void *arg)
{
	const struct cc_mpi_comm *comm = arg;

	return !!pmpi.Allgather(mine, size, pmpi.type_byte, all, size, pmpi.type_byte,
				comm->handle);
}

/* A probe drives all of the MPI's transfers, but only if it finds no message. */
static void drive_mpi(void *arg)
{
	struct cc_mpi_comm *comm = arg;
	int found = 0;

	pmpi.Iprobe(MPI_ANY_SOURCE, MAX_TAG - comm->probe_tag, comm->handle, &found,
		    MPI_STATUS_IGNORE);
	if (found)
		comm->probe_tag = (comm->probe_tag + 1) % MAX_TAG;
}

static struct collcomm_comm *join(struct cc_mpi_comm *comm)
{
	const char *timeout = secure_getenv("COLLCOMM_TIMEOUT_MS");
	struct collcomm_config config = COLLCOMM_CONFIG_INIT;
	bool patient = !timeout || !*timeout;
	struct collcomm_comm *ours = NULL;
	int err;

	config.rank = comm->rank;
	config.nranks = comm->nranks;
	config.root = 0;
	/* The bits must be those of fallback.c, whatever algorithm is forced. */
	config.deterministic = 1;
	config.exchange = allgather;
	config.exchange_arg = comm;
	if (patient)
		config.timeout_ms = START_TIMEOUT_MS;
	err = collcomm_init(&ours, &config);
	if (!err && patient)
		err = collcomm_set_timeout(ours, -1);
	err = err ?: collcomm_set_idle_hook(ours, drive_mpi, comm);
	if (common_bits(comm, !err))
		return ours;
	cc_mpi_debug("a communicator of %d ranks is left to the MPI: %s", comm->nranks,
		     err ? collcomm_last_error() : "collcomm did not start on another rank");
	collcomm_destroy(ours);
	return NULL;
}

/*
 * A session's communicator may be used before MPI_Init() or after MPI_Finalize(), where the MPI
 * must compute its sums, so the MPI must compute them in between too. Nothing shows which
 * communicators are a session's, so the first vote of any is a veto from a process that has one.
 */
static bool may_be_of_a_session(const struct cc_mpi_comm *comm)
{
	return !comm->offered && comm->handle != pmpi.comm_world &&
	       __atomic_load_n(&cc_mpi_has_sessions, __ATOMIC_RELAXED);
}

void cc_mpi_vote(struct cc_mpi_comm *comm)
{
	uint8_t mine = may_be_of_a_session(comm) ? 0 : HAS_NO_SESSION, all;

	if (cc_mpi_reserve(comm))
		mine |= HAS_ROOM;
	all = common_bits(comm, mine);
	comm->next_vote = CC_MPI_NEVER;
	if (all == (HAS_ROOM | HAS_NO_SESSION))
		comm->ours = join(comm);
	else if (all & HAS_NO_SESSION)
		comm->next_vote = comm->offered ? 2 * comm->offered : CC_MPI_WORTHWHILE_CALLS;
	else
		comm->suits = false;
	if (!comm->ours)
		cc_mpi_unreserve(comm, all == (HAS_ROOM | HAS_NO_SESSION));
}
