// SPDX-License-Identifier: MIT
/* collcomm's floating-point arithmetic, bit for bit, as Documentation/arithmetic.rst defines it. */
#include <fenv.h>
#include <math.h>
#include <stdlib.h>

#include "fold.h"

/* A host with more ranks folds them in a tree. */
#define CHAIN_RANKS 16

static struct cc_mpi_step *add_chain(struct cc_mpi_step *step, const int *ranks, int count)
{
	for (int i = 1; i < count; i++)
		*step++ = (struct cc_mpi_step){ ranks[0], ranks[i] };
	return step;
}

static struct cc_mpi_step *add_tree(struct cc_mpi_step *step, const int *ranks, int count)
{
	for (int stride = 1; stride < count; stride *= 2)
		for (int i = 0; i + stride < count; i += 2 * stride)
			*step++ = (struct cc_mpi_step){ ranks[i], ranks[i + stride] };
	return step;
}

static int compare_ranks(const void *a, const void *b, void *arg)
{
	int first = *(const int *)a, second = *(const int *)b;
	const int *hosts = arg;

	return hosts && hosts[first] != hosts[second] ? hosts[first] - hosts[second] :
							first - second;
}

void cc_mpi_order_steps(struct cc_mpi_step *steps, int *hosts, int *ranks, int nranks)
{
	int nhosts = 0;

	for (int rank = 0; rank < nranks; rank++)
		ranks[rank] = rank;
	if (!hosts) {
		add_chain(steps, ranks, nranks);
		return;
	}
	qsort_r(ranks, nranks, sizeof(*ranks), compare_ranks, hosts);
	for (int first = 0, count; first < nranks; first += count) {
		count = 1;
		while (first + count < nranks && hosts[ranks[first + count]] == hosts[ranks[first]])
			count++;
		steps = (count > CHAIN_RANKS ? add_tree : add_chain)(steps, ranks + first, count);
		/* A host's sum is now in the place of its lowest rank. */
		ranks[nhosts++] = ranks[first];
	}
	qsort_r(ranks, nhosts, sizeof(*ranks), compare_ranks, NULL);
	add_tree(steps, ranks, nhosts);
}

static double load(const void *array, size_t index, size_t unit)
{
	return unit == sizeof(float) ? ((const float *)array)[index] :
				       ((const double *)array)[index];
}

static void store(void *array, size_t index, size_t unit, double value)
{
	if (unit == sizeof(float))
		((float *)array)[index] = (float)value;
	else
		((double *)array)[index] = value;
}

/* A double has over twice a float's digits, so floats get the bits of their own arithmetic. */
static double combine(double a, double b, enum collcomm_op op)
{
	if (op == COLLCOMM_SUM)
		return a + b;
	if (op == COLLCOMM_PROD)
		return a * b;
	if (isunordered(a, b))
		return NAN;
	/* This takes -0 to be below +0. */
	if (a == b)
		return !signbit(a) == (op == COLLCOMM_MAX) ? a : b;
	return (a > b) == (op == COLLCOMM_MAX) ? a : b;
}

/* It is not inlined, so that no arithmetic moves across a change of the rounding mode. */
static __attribute__((noinline)) void fold(void *result, void *blocks, size_t count,
					   const struct cc_mpi_step *steps, int nranks, size_t unit,
					   enum collcomm_op op)
{
	for (const struct cc_mpi_step *step = steps; step < steps + nranks - 1; step++) {
		for (size_t i = 0; i < count; i++) {
			size_t into = step->into * count + i;
			double next = load(blocks, step->from * count + i, unit);

			store(blocks, into, unit, combine(load(blocks, into, unit), next, op));
		}
	}
	for (size_t i = 0; i < count; i++) {
		double value = load(blocks, i, unit);

		store(result, i, unit, isnan(value) ? NAN : value);
	}
}

void cc_mpi_fold(void *result, void *blocks, size_t count, const struct cc_mpi_step *steps,
		 int nranks, size_t unit, enum collcomm_op op)
{
	femode_t callers;

	/* The default mode rounds to nearest, keeps subnormals and has no traps. */
	fegetmode(&callers);
	fesetmode(FE_DFL_MODE);
	fold(result, blocks, count, steps, nranks, unit, op);
	fesetmode(&callers);
}
