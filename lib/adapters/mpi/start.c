// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "comms.h"
#include "start.h"
#include "types.h"

bool cc_mpi_started;
static bool loaded;
static int world_rank;

void cc_mpi_debug(const char *format, ...)
{
	const char *wanted = secure_getenv("COLLCOMM_DEBUG");
	char text[1024];
	va_list args;

	if (!wanted || !*wanted || !strcmp(wanted, "0"))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "collcomm-mpi: rank %d: %s\n", world_rank, text);
}

/*
 * MPI_Finalize() begins with MPI_COMM_SELF's attributes. Other libraries' callbacks may yet make
 * collectives, before this one on some ranks and after it on others, so it must change nothing.
 */
static int report(MPI_Comm comm, int key, void *value, void *extra)
{
	uint64_t taken, passed;

	collcomm_mpi_calls(&taken, &passed);
	cc_mpi_debug("took %" PRIu64 " calls, passed on %" PRIu64, taken, passed);
	return MPI_SUCCESS;
}

static void load(void)
{
	loaded = cc_mpi_load();
	if (!loaded)
		fputs("collcomm-mpi: built for " CC_MPI_FAMILY
		      ", which this program does not use, so all calls are passed on; build it with this MPI's MPICC\n",
		      stderr);
}

static void start(void)
{
	int key;

	pmpi.Comm_rank(pmpi.comm_world, &world_rank);
	cc_mpi_types_init();
	cc_mpi_comms_init();
	if (!pmpi.Comm_create_keyval(cc_mpi_copy_nothing, report, &key, NULL))
		pmpi.Comm_set_attr(pmpi.comm_self, key, NULL);
	__atomic_store_n(&cc_mpi_started, true, __ATOMIC_RELEASE);
}

bool cc_mpi_start(void)
{
	static pthread_once_t loading = PTHREAD_ONCE_INIT, starting = PTHREAD_ONCE_INIT;
	int initialized, finalized;

	pthread_once(&loading, load);
	/* A program that has only sessions has no MPI_COMM_SELF. */
	if (!loaded || pmpi.Initialized(&initialized) || !initialized ||
	    pmpi.Finalized(&finalized) || finalized)
		return false;
	pthread_once(&starting, start);
	return true;
}
