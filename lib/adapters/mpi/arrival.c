// SPDX-License-Identifier: MIT
/*
 * Our calls wait for all ranks, and the MPIs' rooted calls do not, at any size: a rank leaves once
 * its own part is done, and some transports buffer messages without limit. A program may count on
 * that, so such a call is ours only if all ranks are seen to have come.
 *
 * That takes two nonblocking AllReduces. The first completes when all have come. In the second each
 * rank says whether it saw that in time. One that says no knows the answer, and does not wait for
 * it. One that says yes may wait, since all ranks are then about to say something.
 */
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "arrival.h"
#include "types.h"

#define NS_A_SECOND 1000000000LL
/* A timeout halves the wait and a success doubles it, so a program loses little in all. */
#define PATIENCE_NS NS_A_SECOND
#define MAX_IMPATIENCE 13
/* After this long, the late rank may be waiting for this CPU. */
#define SPIN_NS 50000

enum round {
	CAME,
	SAW_ALL,
	ROUNDS
};

struct cc_mpi_arrival {
	MPI_Request requests[ROUNDS];
	uint8_t mine[ROUNDS], all[ROUNDS];
	struct cc_mpi_arrival *next;
};

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_A_SECOND + now.tv_nsec;
}

static void say(struct cc_mpi_comm *comm, struct cc_mpi_arrival *arrival, enum round round,
		bool yes)
{
	arrival->mine[round] = yes;
	arrival->requests[round] = pmpi.request_null;
	pmpi.Iallreduce(&arrival->mine[round], &arrival->all[round], 1, pmpi.type_byte,
			cc_mpi_ops[COLLCOMM_BAND], comm->handle, &arrival->requests[round]);
}

static bool is_done(struct cc_mpi_arrival *arrival, enum round round)
{
	int done;

	return pmpi.Test(&arrival->requests[round], &done, MPI_STATUS_IGNORE) || done;
}

static bool await(struct cc_mpi_arrival *arrival, enum round round, int64_t limit_ns)
{
	int64_t start = now_ns();

	while (!is_done(arrival, round)) {
		int64_t waited = now_ns() - start;

		if (waited > limit_ns)
			return false;
		if (waited > SPIN_NS)
			sched_yield();
	}
	return true;
}

static void reap(struct cc_mpi_comm *comm, int64_t limit_ns)
{
	struct cc_mpi_arrival *oldest = comm->arrivals;

	while (oldest && await(oldest, CAME, limit_ns) && await(oldest, SAW_ALL, limit_ns)) {
		comm->arrivals = oldest->next;
		free(oldest);
		oldest = comm->arrivals;
	}
}

void cc_mpi_complete_arrivals(struct cc_mpi_comm *comm)
{
	reap(comm, INT64_MAX);
}

bool cc_mpi_all_arrive(struct cc_mpi_comm *comm)
{
	struct cc_mpi_arrival *arrival = calloc(1, sizeof(*arrival)), **last = &comm->arrivals;
	bool all;

	if (!arrival) {
		pmpi.Comm_call_errhandler(comm->handle, MPI_ERR_NO_MEM);
		return false;
	}
	reap(comm, 0);
	say(comm, arrival, CAME, true);
	all = await(arrival, CAME, PATIENCE_NS >> comm->impatience);
	say(comm, arrival, SAW_ALL, all);
	if (!all) {
		comm->impatience += comm->impatience < MAX_IMPATIENCE;
		while (*last)
			last = &(*last)->next;
		*last = arrival;
		return false;
	}
	comm->impatience -= !!comm->impatience;
	await(arrival, SAW_ALL, INT64_MAX);
	all = arrival->all[SAW_ALL];
	free(arrival);
	return all;
}
