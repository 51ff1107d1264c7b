// SPDX-License-Identifier: MIT
/*
 * Starting collcomm takes milliseconds, megabytes and descriptors, so a process has a budget. It
 * starts a communicator at its first call on credit, which comes back once that one has made enough
 * calls to be worth it. With no credit left, a communicator must make those calls through MPI
 * first. The budget decides only how data travels, and never a result's bits: see fallback.c.
 */
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>

#include "budget.h"

#define CREDITS 32
#define MAX_STARTED 64

/* Guards these two, and the records' @on_credit. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cc_mpi_comm *started[MAX_STARTED];
static int credits = CREDITS;

/* The caller holds the lock. */
static void settle_credit(struct cc_mpi_comm *comm)
{
	if (comm->on_credit &&
	    __atomic_load_n(&comm->taken, __ATOMIC_RELAXED) - comm->taken_before >=
		    CC_MPI_WORTHWHILE_CALLS) {
		comm->on_credit = false;
		credits++;
	}
}

static bool take_room(struct cc_mpi_comm *comm)
{
	bool needs_credit = comm->offered < CC_MPI_WORTHWHILE_CALLS, reserved;
	struct cc_mpi_comm **room = NULL;

	pthread_mutex_lock(&lock);
	for (int i = 0; i < MAX_STARTED; i++) {
		if (started[i])
			settle_credit(started[i]);
		else
			room = &started[i];
	}
	reserved = room && (credits || !needs_credit);
	if (reserved) {
		*room = comm;
		comm->on_credit = needs_credit;
		credits -= needs_credit;
	}
	pthread_mutex_unlock(&lock);
	return reserved;
}

void cc_mpi_unreserve(struct cc_mpi_comm *comm, bool spent)
{
	pthread_mutex_lock(&lock);
	settle_credit(comm);
	credits += comm->on_credit && !spent;
	comm->on_credit = false;
	for (int i = 0; i < MAX_STARTED; i++)
		if (started[i] == comm)
			started[i] = NULL;
	pthread_mutex_unlock(&lock);
}

/* The other half of the limit is left to the program, and to connections that open later. */
static bool has_descriptors(void)
{
	struct rlimit limit;
	rlim_t used = 0;
	DIR *list;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return true;
	list = opendir("/proc/self/fd");
	if (!list)
		return errno == ENOENT;
	while (readdir(list))
		used++;
	closedir(list);
	return used < limit.rlim_cur / 2;
}

bool cc_mpi_reserve(struct cc_mpi_comm *comm)
{
	return comm->handle == pmpi.comm_world || (take_room(comm) && has_descriptors());
}
