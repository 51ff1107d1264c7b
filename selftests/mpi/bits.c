// SPDX-License-Identifier: GPL-2.0
/* A floating-point reduction has the bits of a fold in rank order, whatever came before it. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "cases.h"

/* It needs several steps of the fallback, and divides evenly among no ranks. */
#define LARGE 70001

enum collective {
	ALLREDUCE,
	REDUCE_SCATTER_BLOCK,
	REDUCE_SCATTER,
	COLLECTIVES
};

struct call {
	enum collective collective;
	MPI_Op op;
	bool single, in_place;
	int count;
};

/* Any rank can compute any other's. Most sums of them depend on the order. */
static double input(const struct call *c, int from, long index)
{
	const double odd[] = { NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, 0.0, -0.0 };
	uint64_t hash = (index * MAX_RANKS + from + c->count) * 0x9e3779b97f4a7c15;
	double value;

	hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
	value = (int32_t)(hash >> 32) / 3.0 / (1 << (hash >> 8) % 30);
	if (index % 8 == 5)
		value = odd[(hash >> 20) % ARRAY_SIZE(odd)];
	if (index % 8 == 6)
		value *= (c->single ? FLT_TRUE_MIN : DBL_TRUE_MIN);
	return c->single ? (float)value : value;
}

static double combine(const struct call *c, double a, double b)
{
	if (isnan(a) || isnan(b))
		return NAN;
	if (c->op == MPI_SUM)
		return c->single ? (float)a + (float)b : a + b;
	if (c->op == MPI_PROD)
		return c->single ? (float)a * (float)b : a * b;
	if (a == b)
		return !signbit(a) == (c->op == MPI_MAX) ? a : b;
	return c->op == MPI_MAX ? fmax(a, b) : fmin(a, b);
}

static void store(const struct call *c, void *array, long index, double value)
{
	if (c->single)
		((float *)array)[index] = value;
	else
		((double *)array)[index] = value;
}

static void make(const struct call *c, const void *send, void *recv, const int *counts,
		 MPI_Comm comm)
{
	MPI_Datatype type = c->single ? MPI_FLOAT : MPI_DOUBLE;

	fesetround(FE_UPWARD);
	if (c->collective == ALLREDUCE)
		MPI_Allreduce(send, recv, c->count, type, c->op, comm);
	else if (c->collective == REDUCE_SCATTER_BLOCK)
		MPI_Reduce_scatter_block(send, recv, c->count, type, c->op, comm);
	else
		MPI_Reduce_scatter(send, recv, counts, type, c->op, comm);
	CHECK(fegetround() == FE_UPWARD);
	fesetround(FE_TONEAREST);
}

static void check_call(const struct call *c, MPI_Comm comm)
{
	int counts[MAX_RANKS], me, size;
	long first = 0, total = 0;
	double *in, *out, *right;

	MPI_Comm_rank(comm, &me);
	MPI_Comm_size(comm, &size);
	for (int i = 0; i < size; i++) {
		counts[i] = c->collective == REDUCE_SCATTER ? c->count / (1 + i) + 1 : c->count;
		if (c->collective != ALLREDUCE && i < me)
			first += counts[i];
		if (c->collective != ALLREDUCE || !i)
			total += counts[i];
	}
	in = calloc(3 * total + 1, sizeof(*in));
	CHECK(in);
	out = c->in_place ? in : in + total;
	right = in + 2 * total;
	for (long i = 0; i < total; i++)
		store(c, in, i, input(c, me, i));
	for (long i = 0; i < counts[me]; i++) {
		double value = input(c, 0, first + i);

		for (int from = 1; from < size; from++)
			value = combine(c, value, input(c, from, first + i));
		store(c, right, i, isnan(value) ? NAN : value);
	}
	make(c, c->in_place ? MPI_IN_PLACE : in, out, counts, comm);
	CHECK(!memcmp(out, right, counts[me] * (c->single ? sizeof(float) : sizeof(double))));
	free(in);
}

static void check_calls(MPI_Comm comm, const char *state, bool started)
{
	const MPI_Op ops[] = { MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN };

	for (int i = 0; i < 8 * COLLECTIVES; i++) {
		struct call c = { i / 8, ops[i / 2 % 4], i % 2, !(i % 3), i % 8 ? 250 : LARGE };

		snprintf(context, sizeof(context), "%s, call %d", state, i);
		check_call(&c, comm);
		COUNTED(started, !started);
	}
}

static int check_at_deletion(MPI_Comm comm, int key, void *value, void *extra)
{
	check_calls(comm, "while it is freed", false);
	return MPI_SUCCESS;
}

/* Starts fail for a bad setting on one rank, and each failure costs a credit. */
static void check_failed_starts(void)
{
	MPI_Comm comm;

	if (rank == nranks - 1)
		setenv("COLLCOMM_ISA", "abacus", 1);
	for (int i = 0; i < CREDITS; i++) {
		MPI_Comm_split(MPI_COMM_WORLD, i ? rank : 0, 0, &comm);
		if (!i)
			check_calls(comm, "after a failed start", false);
		else if (rank == nranks - 1)
			sum_ranks(comm);
		COUNTED(0, i && rank == nranks - 1);
		MPI_Comm_free(&comm);
	}
	unsetenv("COLLCOMM_ISA");
}

/* It uses up the last rank's credit. */
void same_bits(void)
{
	MPI_Comm comm, alone;
	int key;

	check_calls(MPI_COMM_WORLD, "the world", true);
	MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &alone);
	check_calls(alone, "one rank", true);
	MPI_Comm_free(&alone);
	check_failed_starts();

	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, check_at_deletion, &key, NULL);
	MPI_Comm_set_attr(comm, key, NULL);
	check_calls(comm, "without credit", false);
	for (int i = 8 * COLLECTIVES; i < WORTHWHILE_CALLS; i++)
		MPI_Barrier(comm);
	COUNTED(0, WORTHWHILE_CALLS - 8 * COLLECTIVES);
	check_calls(comm, "after a late start", true);
	MPI_Comm_free(&comm);
	MPI_Comm_free_keyval(&key);
}
