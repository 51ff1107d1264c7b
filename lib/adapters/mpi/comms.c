// SPDX-License-Identifier: MIT
/*
 * Starting collcomm takes milliseconds, megabytes and descriptors, so a process has a budget. It
 * starts a communicator at its first call on credit, which comes back once that one has made enough
 * calls to be worth it. With no credit left, a communicator must make those calls through MPI
 * first. Budgets differ between processes, so the ranks vote, at counts of calls that all share.
 */
#include <pthread.h>
#include <stdlib.h>

#include "comms.h"
#include "start.h"
#include "types.h"

#define CREDITS 32
#define MAX_STARTED 64
#define WORTHWHILE_CALLS 256
#define NEVER UINT64_MAX
/* All ranks have voted by then, so only one that has failed in silence is this late. */
#define START_TIMEOUT_MS 30000
/* The least that MPI_TAG_UB may be. */
#define MAX_TAG 32767

struct cc_mpi_comm *cc_mpi_recent[1 << CC_MPI_RECENT_BITS];

/* Guards the lists and the budget. It is never held across a call of MPI. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cc_mpi_comm *records, *spares;
static struct cc_mpi_comm *started[MAX_STARTED];
static int credits = CREDITS;

static int keyval = MPI_KEYVAL_INVALID;
static bool world_has_ended;
static uint64_t passed_calls;
static __thread const struct cc_mpi_farewell *farewells;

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

/* The caller holds the lock. */
static void settle_credit(struct cc_mpi_comm *comm)
{
	if (comm->on_credit &&
	    __atomic_load_n(&comm->taken, __ATOMIC_RELAXED) - comm->taken_before >=
		    WORTHWHILE_CALLS) {
		comm->on_credit = false;
		credits++;
	}
}

static bool reserve(struct cc_mpi_comm *comm)
{
	bool needs_credit = comm->offered < WORTHWHILE_CALLS, reserved;
	struct cc_mpi_comm **room = NULL;

	if (comm->handle == pmpi.comm_world)
		return true;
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

static void unreserve(struct cc_mpi_comm *comm, bool spent)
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

static bool all_agree(MPI_Comm handle, bool mine)
{
	uint8_t vote = mine, all = 0;

	return !pmpi.Allreduce(&vote, &all, 1, pmpi.type_byte, cc_mpi_ops[COLLCOMM_BAND], handle) &&
	       all;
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
	struct collcomm_comm *ours;
	int err;

	config.rank = comm->rank;
	config.nranks = comm->nranks;
	config.root = 0;
	config.exchange = allgather;
	config.exchange_arg = comm;
	if (patient)
		config.timeout_ms = START_TIMEOUT_MS;
	err = collcomm_init(&ours, &config);
	if (!err && patient)
		err = collcomm_set_timeout(ours, -1);
	err = err ?: collcomm_set_idle_hook(ours, drive_mpi, comm);
	if (all_agree(comm->handle, !err))
		return ours;
	cc_mpi_debug("a communicator of %d ranks is left to the MPI: %s", comm->nranks,
		     err ? collcomm_last_error() : "collcomm did not start on another rank");
	collcomm_destroy(ours);
	return NULL;
}

static void vote(struct cc_mpi_comm *comm)
{
	if (!all_agree(comm->handle, reserve(comm))) {
		unreserve(comm, false);
		comm->next_vote = comm->offered ? 2 * comm->offered : WORTHWHILE_CALLS;
		return;
	}
	comm->next_vote = NEVER;
	comm->ours = join(comm);
	if (!comm->ours)
		unreserve(comm, true);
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
			records = comm;
		}
	}
	pthread_mutex_unlock(&lock);
	return comm;
}

static void put_record(struct cc_mpi_comm *comm)
{
	collcomm_destroy(comm->ours);
	comm->ours = NULL;
	unreserve(comm, true);
	__atomic_store_n(&comm->handle, pmpi.comm_null, __ATOMIC_RELEASE);
	pthread_mutex_lock(&lock);
	comm->next_spare = spares;
	spares = comm;
	pthread_mutex_unlock(&lock);
}

static int forget(MPI_Comm handle, int key, void *record, void *extra)
{
	if (handle == pmpi.comm_world) {
		world_has_ended = true;
		/* What is cached differs between ranks, and must not decide a later call. */
		for (int i = 0; i < 1 << CC_MPI_RECENT_BITS; i++)
			__atomic_store_n(&cc_mpi_recent[i], NULL, __ATOMIC_RELAXED);
	}
	put_record(record);
	return MPI_SUCCESS;
}

static bool is_ending(MPI_Comm handle)
{
	for (const struct cc_mpi_farewell *each = farewells; each; each = each->outer)
		if (each->handle == handle)
			return true;
	return world_has_ended;
}

static struct cc_mpi_comm *meet(MPI_Comm handle)
{
	int inter, rank, nranks;
	struct cc_mpi_comm *comm;
	bool suits;

	if (pmpi.Comm_test_inter(handle, &inter) || pmpi.Comm_rank(handle, &rank) ||
	    pmpi.Comm_size(handle, &nranks))
		return NULL;
	suits = !inter && nranks <= CC_MPI_MAX_RANKS;
	comm = get_record();
	/* Without a record it could not keep count with its peers, which are about to vote. */
	if (!comm || pmpi.Comm_set_attr(handle, keyval, comm)) {
		if (comm)
			put_record(comm);
		pmpi.Comm_call_errhandler(handle, MPI_ERR_NO_MEM);
		return NULL;
	}
	comm->taken_before = comm->taken;
	comm->offered = 0;
	comm->next_vote = suits ? 0 : NEVER;
	comm->rank = rank;
	comm->nranks = nranks;
	__atomic_store_n(&comm->handle, handle, __ATOMIC_RELEASE);
	return comm;
}

static struct cc_mpi_comm *look_up(MPI_Comm handle)
{
	struct cc_mpi_comm *comm = cc_mpi_find_recent(handle);
	int found;

	if (comm)
		return comm;
	if (is_ending(handle) || pmpi.Comm_get_attr(handle, keyval, &comm, &found))
		return NULL;
	if (!found)
		comm = meet(handle);
	if (comm)
		__atomic_store_n(cc_mpi_recent_place(handle), comm, __ATOMIC_RELEASE);
	return comm;
}

static bool may_have_record(MPI_Comm handle)
{
	return handle && handle != pmpi.comm_null && handle != pmpi.comm_self;
}

struct cc_mpi_comm *cc_mpi_offer(MPI_Comm handle)
{
	struct cc_mpi_comm *comm = may_have_record(handle) ? look_up(handle) : NULL;

	if (!comm || comm->ours)
		return comm;
	if (comm->offered == comm->next_vote)
		vote(comm);
	comm->offered++;
	return comm->ours ? comm : NULL;
}

/*
 * Other attributes' callbacks may make collectives on a communicator that is being freed. Dropping
 * the record first sends those to the MPI on every rank, in whatever order the callbacks run; and
 * none may make a new record, which would outlive the handle.
 */
void cc_mpi_begin_farewell(struct cc_mpi_farewell *farewell, MPI_Comm handle)
{
	void *record;
	int found;

	*farewell = (struct cc_mpi_farewell){ handle, farewells };
	farewells = farewell;
	if (may_have_record(handle) && handle != pmpi.comm_world && !world_has_ended &&
	    !pmpi.Comm_get_attr(handle, keyval, &record, &found) && found)
		pmpi.Comm_delete_attr(handle, keyval);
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
}
