// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "types.h"
#include "world.h"

/* All ranks are known to be on their way, so only one that has failed in silence is this late. */
#define START_TIMEOUT_MS 30000
/* The least that MPI_TAG_UB may be. */
#define MAX_TAG 32767
#define RANKS_A_BATCH 64

struct cc_mpi_order cc_mpi_order;

/* No call is ever made on it, so no communicator's failure can end it. */
static struct collcomm_comm *parent;
/* What this thread is making a subset for. */
static __thread struct cc_mpi_comm *starting;

void cc_mpi_and_all(MPI_Comm handle, void *bytes, int size)
{
	MPI_Request request;

	if (pmpi.Iallreduce(MPI_IN_PLACE, bytes, size, pmpi.type_byte, cc_mpi_ops[COLLCOMM_BAND],
			    handle, &request) ||
	    pmpi.Wait(&request, MPI_STATUS_IGNORE))
		memset(bytes, 0, size);
}

static int allgather(const void *mine, void *all, size_t size, void *arg)
{
	return !!pmpi.Allgather(mine, size, pmpi.type_byte, all, size, pmpi.type_byte,
				pmpi.comm_world);
}

/* A probe drives all of the MPI's transfers, but only if it finds no message. */
static void drive_mpi(void *arg)
{
	struct cc_mpi_comm *comm = arg ?: starting;
	int found = 0;

	if (!comm)
		return;
	pmpi.Iprobe(MPI_ANY_SOURCE, MAX_TAG - comm->probe_tag, comm->handle, &found,
		    MPI_STATUS_IGNORE);
	if (found)
		comm->probe_tag = (comm->probe_tag + 1) % MAX_TAG;
}

static const char *setting(const char *name)
{
	return secure_getenv(name) ?: "";
}

/* The bits must be those of fold.c, and a forced ring has others unless the order is strict. */
static bool wants_strict_order(void)
{
	const char *wanted = setting("COLLCOMM_DETERMINISTIC");

	return (*wanted && strcmp(wanted, "0") != 0) ||
	       strcasestr(setting("COLLCOMM_ALGORITHM"), "ring");
}

static struct collcomm_config make_config(void)
{
	struct collcomm_config config = COLLCOMM_CONFIG_INIT;

	config.deterministic = cc_mpi_order.strict;
	if (!*setting("COLLCOMM_TIMEOUT_MS"))
		config.timeout_ms = START_TIMEOUT_MS;
	return config;
}

static int meet(void)
{
	struct collcomm_stats stats = { .size = sizeof(stats) };
	struct collcomm_config config = make_config();
	int err;

	config.rank = cc_mpi_world_rank;
	pmpi.Comm_size(pmpi.comm_world, &config.nranks);
	config.root = 0;
	config.exchange = allgather;
	err = collcomm_init(&parent, &config) ?: collcomm_set_idle_hook(parent, drive_mpi, NULL);
	err = err ?: collcomm_get_stats(parent, &stats);
	cc_mpi_order.host = stats.host;
	return err;
}

/* collcomm itself refuses more ranks than it takes, in the job or on a host. */
bool cc_mpi_world_init(void)
{
	const char *cause = "it did not start on another rank";
	uint8_t met;

	cc_mpi_order.strict = wants_strict_order();
	met = !meet();
	if (!met)
		cause = collcomm_last_error();
	cc_mpi_and_all(pmpi.comm_world, &met, sizeof(met));
	if (met)
		return true;
	if (cc_mpi_world_rank)
		cc_mpi_debug("collcomm cannot start: %s", cause);
	else
		cc_mpi_warn("collcomm cannot start, so all calls are passed on: %s", cause);
	cc_mpi_world_finish();
	return false;
}

void cc_mpi_world_finish(void)
{
	if (collcomm_destroy(parent))
		cc_mpi_warn("%s", collcomm_last_error());
	parent = NULL;
}

static bool translate(MPI_Group group, MPI_Group world, int nranks, int *ranks)
{
	int batch[RANKS_A_BATCH], unwanted[RANKS_A_BATCH];

	for (int first = 0; first < nranks; first += RANKS_A_BATCH) {
		int count = nranks - first < RANKS_A_BATCH ? nranks - first : RANKS_A_BATCH;
		int *found = ranks ? ranks + first : unwanted;

		for (int i = 0; i < count; i++)
			batch[i] = first + i;
		if (pmpi.Group_translate_ranks(group, count, batch, world, found))
			return false;
		for (int i = 0; i < count; i++)
			if (found[i] == MPI_UNDEFINED)
				return false;
	}
	return true;
}

/* If a communicator joins several jobs, each of its ranks finds a stranger in it. */
bool cc_mpi_find_world_ranks(MPI_Comm handle, int nranks, int *ranks)
{
	MPI_Group group, world;
	bool within;

	if (handle == pmpi.comm_world) {
		for (int rank = 0; ranks && rank < nranks; rank++)
			ranks[rank] = rank;
		return true;
	}
	if (pmpi.Comm_group(handle, &group))
		return false;
	within = !pmpi.Comm_group(pmpi.comm_world, &world);
	if (within) {
		within = translate(group, world, nranks, ranks);
		pmpi.Group_free(&world);
	}
	pmpi.Group_free(&group);
	return within;
}

int cc_mpi_make_subset(struct cc_mpi_comm *comm, const int *ranks, uint64_t tag)
{
	struct collcomm_config config = make_config();
	int err;

	starting = comm;
	err = collcomm_subset(parent, ranks, comm->nranks, tag, &comm->ours, &config);
	starting = NULL;
	if (!err && config.timeout_ms != COLLCOMM_DEFAULT)
		err = collcomm_set_timeout(comm->ours, -1);
	return err ?: collcomm_set_idle_hook(comm->ours, drive_mpi, comm);
}
