// SPDX-License-Identifier: GPL-2.0
/* Failures reach the communicator's error handler, once, with a class and our message. */
#include <dlfcn.h>
#include <stdio.h>

#include "cases.h"

#define LARGE (MIN_ROOTED_BYTES / 4)

typedef int (*group_fn)(void);

static MPI_Comm comm;
static int handled, handled_code;

static void note(MPI_Comm *failed, int *code, ...)
{
	CHECK(*failed == comm);
	handled++;
	handled_code = *code;
}

static void open_comm(void)
{
	MPI_Errhandler handler;

	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Comm_create_errhandler(note, &handler);
	MPI_Comm_set_errhandler(comm, handler);
	MPI_Errhandler_free(&handler);
	sum_ranks(comm);
	COUNTED(1, 0);
}

static void check_error(int code, int class, const char *words)
{
	char message[MPI_MAX_ERROR_STRING];
	int length, seen;

	MPI_Error_string(code, message, &length);
	MPI_Error_class(code, &seen);
	snprintf(context, sizeof(context), "class %d, not %d? %.200s", seen, class, message);
	CHECK(handled == 1 && handled_code == code);
	CHECK(seen == class);
	CHECK(strstr(message, words));
	handled = 0;
}

static void expect(int code, int class, const char *words)
{
	check_error(code, class, words);
	COUNTED(1, 0);
}

/* If the call was passed on, the words are the MPI's own. */
static void expect_rooted(int code, int class, const char *words)
{
	check_error(code, class, counted_one() ? words : "");
}

/* The MPI has raised that error already. MPICH finds none. */
static void fail_to_pack(void)
{
#ifdef OPEN_MPI
	int in[3] = {}, out[2 * MAX_RANKS];
	MPI_Datatype uncommitted;

	MPI_Type_vector(2, 1, 2, MPI_INT, &uncommitted);
	expect(MPI_Allgather(in, 1, uncommitted, out, 2, MPI_INT, comm), MPI_ERR_TYPE, "datatype");
	MPI_Type_free(&uncommitted);
#endif
}

void bad_arguments(void)
{
	int a[2 * MAX_RANKS] = {}, b[2 * MAX_RANKS], negative[MAX_RANKS] = { -1, -1 };
	static int in[LARGE], out[LARGE];

	open_comm();
	/* More than there are codes to hold their messages. */
	for (int count = -1; count > -20; count--) {
		char words[64];

		snprintf(words, sizeof(words), "collcomm: MPI_Allreduce: a count is %d;", count);
		expect(MPI_Allreduce(a, b, count, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT, words);
	}
	expect(MPI_Allreduce(NULL, b, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER, "NULL");
	expect(MPI_Allreduce(a, a + 1, 2, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER, "overlap");
	expect(MPI_Allreduce(a, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER,
	       "MPI_IN_PLACE");
	expect(MPI_Allreduce(a, b, 1, MPI_DATATYPE_NULL, MPI_SUM, comm), MPI_ERR_TYPE, "datatype");
	expect_rooted(MPI_Reduce(in, out, LARGE, MPI_INT, MPI_SUM, nranks, comm), MPI_ERR_ROOT,
		      "root is");
	expect_rooted(MPI_Bcast(in, LARGE, MPI_INT, 77, comm), MPI_ERR_ROOT, "root is 77");
	expect(MPI_Allgather(a, 1, MPI_INT, b, 1, MPI_DATATYPE_NULL, comm), MPI_ERR_TYPE,
	       "datatype");
	expect(MPI_Allgather(a, 2, MPI_INT, b, 1, MPI_INT, comm), MPI_ERR_TRUNCATE, "8 bytes");
	expect(MPI_Allgatherv(a, 0, MPI_INT, b, NULL, a, MPI_INT, comm), MPI_ERR_ARG, "NULL");
	expect(MPI_Alltoallv(a, negative, a, MPI_INT, b, negative, a, MPI_INT, comm), MPI_ERR_COUNT,
	       "-1");
	expect(MPI_Reduce_scatter(a, b, negative, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT, "-1");
	fail_to_pack();

	sum_ranks(comm);
	COUNTED(1, 0);
	MPI_Comm_free(&comm);
}

void disagreements(void)
{
	int a[2] = {}, b[2];

	open_comm();
	expect(MPI_Allreduce(a, b, rank ? 2 : 1, MPI_INT, MPI_SUM, comm), MPI_ERR_OTHER,
	       "disagree");
	expect(MPI_Barrier(comm), MPI_ERR_OTHER, "disagree");
	MPI_Comm_free(&comm);

	/* The ranks whose arguments are good must not wait for ever. */
	open_comm();
	expect(MPI_Allreduce(a, b, rank ? 1 : -1, MPI_INT, MPI_SUM, comm),
	       rank ? MPI_ERR_OTHER : MPI_ERR_COUNT, rank ? "refused" : "a count is -1");
	PMPI_Barrier(comm);
	MPI_Comm_free(&comm);
}

void timeout(void)
{
	setenv("COLLCOMM_TIMEOUT_MS", "400", 1);
	open_comm();
	unsetenv("COLLCOMM_TIMEOUT_MS");
	if (rank)
		expect(MPI_Barrier(comm), MPI_ERR_OTHER, "rank 0");
	PMPI_Barrier(comm);
	MPI_Comm_free(&comm);
}

/* collcomm would only record the call, which would then return with no result. */
void in_a_group(void)
{
	group_fn start = dlsym(RTLD_DEFAULT, "collcomm_group_start");
	group_fn end = dlsym(RTLD_DEFAULT, "collcomm_group_end");
	int sum;

	open_comm();
	CHECK(!start());
	check_error(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_OTHER, "group");
	check_error(MPI_Barrier(comm), MPI_ERR_OTHER, "group");
	end();
	sum_ranks(comm);
	COUNTED(1, 0);
	MPI_Comm_free(&comm);
}

void fatal_error(void)
{
	MPI_Allreduce(MPI_IN_PLACE, &rank, -1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}
