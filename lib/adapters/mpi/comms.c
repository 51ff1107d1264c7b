// SPDX-License-Identifier: MIT
/* A record for each communicator, which hangs on it as an attribute. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "arrival.h"
#include "comms.h"
#include "join.h"
#include "world.h"

#define FREED_NAME "freed (collcomm)"

struct cc_mpi_comm *cc_mpi_recent[1 << CC_MPI_RECENT_BITS];

/* Guards the lists. It is never held across a call of MPI. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cc_mpi_comm *records, *spares;

static int keyval = MPI_KEYVAL_INVALID;
static bool finalizing, world_has_ended;
static uint64_t passed_calls;
static __thread struct cc_mpi_farewell *farewells;
/* A copy of the last record that the MPI deleted on this thread outside MPI_Comm_free(). */
static __thread struct cc_mpi_comm deleted_late;

void cc_mpi_count_passed(void)
{
	__atomic_fetch_add(&passed_calls, 1, __ATOMIC_RELAXED);
}

void collcomm_mpi_calls(uint64_t *taken, uint64_t *passed)
{
	*taken = 0;
	pthread_mutex_lock(&lock);
	for (const struct cc_mpi_comm *comm = records; comm; comm = comm->next)
		*taken += __atomic_load_n(&comm->taken, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&lock);
	*passed = __atomic_load_n(&passed_calls, __ATOMIC_RELAXED);
}

static struct cc_mpi_comm *get_record(void)
{
	struct cc_mpi_comm *comm;

	pthread_mutex_lock(&lock);
	comm = spares;
	if (comm) {
		spares = comm->next_spare;
	} else {
		comm = aligned_alloc(_Alignof(struct cc_mpi_comm), sizeof(*comm));
		if (comm) {
			*comm = (struct cc_mpi_comm){ .handle = pmpi.comm_null, .next = records };
			comm->number = records ? records->number + 1 : 0;
			records = comm;
		}
	}
	pthread_mutex_unlock(&lock);
	return comm;
}

/* Leaves its later calls to the MPI's transports. */
static void stop(struct cc_mpi_comm *comm)
{
	cc_mpi_complete_arrivals(comm);
	comm->may_start = false;
	/* From now on a rank may use a copy of the record, so the ranks could not count alike. */
	memset(comm->echoes, CC_MPI_ECHOES, sizeof(comm->echoes));
	cc_mpi_leave(comm);
}

static void put_record(struct cc_mpi_comm *comm)
{
	/* Pairs with the acquire in cc_mpi_find_recent(). */
	__atomic_store_n(&comm->handle, pmpi.comm_null, __ATOMIC_RELEASE);
	pthread_mutex_lock(&lock);
	comm->next_spare = spares;
	spares = comm;
	pthread_mutex_unlock(&lock);
}

static struct cc_mpi_comm *find_farewell(MPI_Comm handle)
{
	for (struct cc_mpi_farewell *each = farewells; each; each = each->outer)
		if (each->comm.handle == handle)
			return &each->comm;
	return NULL;
}

/*
 * MPICH deletes a freed communicator's attributes only when its last request completes, and other
 * callbacks may follow ours. The name tells their collectives from those of a new communicator that
 * has the same handle.
 */
static int forget(MPI_Comm handle, int key, void *record, void *extra)
{
	struct cc_mpi_comm *comm = record;

	stop(comm);
	if (handle == pmpi.comm_world) {
		world_has_ended = true;
	} else if (!world_has_ended && !find_farewell(handle)) {
		deleted_late = *comm;
		pmpi.Comm_set_name(handle, FREED_NAME);
	}
	put_record(comm);
	return MPI_SUCCESS;
}

static struct cc_mpi_comm *find_freed(MPI_Comm handle)
{
	struct cc_mpi_comm *comm = find_farewell(handle);
	char name[MPI_MAX_OBJECT_NAME];
	int length;

	if (comm || deleted_late.handle != handle)
		return comm;
	if (pmpi.Comm_get_name(handle, name, &length) || strcmp(name, FREED_NAME) != 0)
		return NULL;
	return &deleted_late;
}

/* Gives a communicator a record that leaves all of its calls to the MPI. */
static struct cc_mpi_comm *attach(MPI_Comm handle)
{
	struct cc_mpi_comm *comm = get_record();

	/* Without a record it could not keep count with its peers, which may be about to vote. */
	if (!comm || pmpi.Comm_set_attr(handle, keyval, comm)) {
		if (comm)
			put_record(comm);
		pmpi.Comm_call_errhandler(handle, MPI_ERR_NO_MEM);
		return NULL;
	}
	comm->may_start = false;
	comm->suits = false;
	comm->impatience = 0;
	memset(comm->echoes, 0, sizeof(comm->echoes));
	/* Pairs with the acquire in cc_mpi_find_recent(). */
	__atomic_store_n(&comm->handle, handle, __ATOMIC_RELEASE);
	return comm;
}

static struct cc_mpi_comm *meet(MPI_Comm handle)
{
	int inter, rank, nranks;
	struct cc_mpi_comm *comm;

	if (pmpi.Comm_test_inter(handle, &inter) || pmpi.Comm_rank(handle, &rank) ||
	    pmpi.Comm_size(handle, &nranks))
		return NULL;
	comm = attach(handle);
	if (!comm)
		return NULL;
	comm->rank = rank;
	comm->nranks = nranks;
	comm->suits = !inter && cc_mpi_find_world_ranks(handle, nranks, NULL);
	comm->may_start = comm->suits && !finalizing;
	return comm;
}

static bool may_have_record(MPI_Comm handle)
{
	return handle && handle != pmpi.comm_null && handle != pmpi.comm_self && !world_has_ended;
}

struct cc_mpi_comm *cc_mpi_look_up(MPI_Comm handle)
{
	struct cc_mpi_comm *comm;
	int found;

	if (!may_have_record(handle))
		return NULL;
	comm = cc_mpi_find_recent(handle) ?: find_freed(handle);
	if (comm)
		return comm;
	if (pmpi.Comm_get_attr(handle, keyval, &comm, &found))
		return NULL;
	if (!found)
		comm = meet(handle);
	/* Pairs with the acquire in cc_mpi_find_recent(). */
	if (comm)
		__atomic_store_n(cc_mpi_recent_place(handle), comm, __ATOMIC_RELEASE);
	return comm;
}

/*
 * Other attributes' callbacks may make collectives on a communicator that is being freed, before
 * ours on some ranks and after it on others. So the record is stopped first, and a copy outlasts
 * it. None of them may make a new record, which would outlive the handle.
 */
void cc_mpi_begin_farewell(struct cc_mpi_farewell *farewell, MPI_Comm handle)
{
	struct cc_mpi_comm *comm = NULL;
	int found;

	if (may_have_record(handle) && handle != pmpi.comm_world &&
	    !pmpi.Comm_get_attr(handle, keyval, &comm, &found) && !found)
		comm = attach(handle);
	if (comm)
		stop(comm);
	farewell->comm = comm ? *comm : (struct cc_mpi_comm){ .handle = pmpi.comm_null };
	farewell->outer = farewells;
	farewells = farewell;
}

void cc_mpi_end_farewell(const struct cc_mpi_farewell *farewell)
{
	farewells = farewell->outer;
}

int cc_mpi_copy_nothing(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *copied)
{
	*copied = 0;
	return MPI_SUCCESS;
}

void cc_mpi_comms_init(void)
{
	pmpi.Comm_create_keyval(cc_mpi_copy_nothing, forget, &keyval, NULL);
	/* As the world's oldest attribute, ours is deleted after all of the program's. */
	meet(pmpi.comm_world);
}

/* No other thread may be using MPI_COMM_WORLD's communicators, and a session's never start. */
void cc_mpi_comms_finish(void)
{
	finalizing = true;
	for (struct cc_mpi_comm *comm = records; comm; comm = comm->next)
		stop(comm);
}
