// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "comms.h"
#include "presence.h"
#include "start.h"
#include "types.h"

bool cc_mpi_started, cc_mpi_has_sessions;
static int world_rank;

static __attribute__((format(printf, 1, 0))) void say(const char *format, va_list args)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, args);
	fprintf(stderr, "collcomm-mpi: rank %d: %s\n", world_rank, text);
}

void cc_mpi_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
}

void cc_mpi_debug(const char *format, ...)
{
	const char *wanted = secure_getenv("COLLCOMM_DEBUG");
	va_list args;

	if (!wanted || !*wanted || !strcmp(wanted, "0"))
		return;
	va_start(args, format);
	say(format, args);
	va_end(args);
}

/*
 * MPI_Finalize() begins by deleting MPI_COMM_SELF's attributes, the newest first. Ours is older
 * than any of the program's, so on every rank this follows their callbacks' collectives.
 */
static int finish(MPI_Comm comm, int key, void *value, void *extra)
{
	uint64_t taken, passed;

	cc_mpi_comms_finish();
	collcomm_mpi_calls(&taken, &passed);
	cc_mpi_debug("took %" PRIu64 " calls, passed on %" PRIu64, taken, passed);
	return MPI_SUCCESS;
}

static void start(void)
{
	int initialized, key;

	if (!cc_mpi_load()) {
		fputs("collcomm-mpi: built for " CC_MPI_FAMILY
		      ", which this program does not use, so all calls are passed on; build it with this MPI's MPICC\n",
		      stderr);
		return;
	}
	if (pmpi.Initialized(&initialized) || !initialized)
		return;
	pmpi.Comm_rank(pmpi.comm_world, &world_rank);
	if (!pmpi.Comm_create_keyval(cc_mpi_copy_nothing, finish, &key, NULL))
		pmpi.Comm_set_attr(pmpi.comm_self, key, NULL);
	if (!cc_mpi_all_have_adapter())
		return;
	cc_mpi_types_init();
	cc_mpi_comms_init();
	/* Pairs with the acquire in cc_mpi_ready(). */
	__atomic_store_n(&cc_mpi_started, true, __ATOMIC_RELEASE);
}

void cc_mpi_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
}
