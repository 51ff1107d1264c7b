// SPDX-License-Identifier: MIT
/* collcomm's floating-point arithmetic, bit for bit, as Documentation/arithmetic.rst defines it. */
#include <fenv.h>
#include <math.h>

#include "fold.h"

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
static __attribute__((noinline)) void fold(void *result, void *blocks, size_t count, int nranks,
					   size_t unit, enum collcomm_op op)
{
	for (int rank = 1; rank < nranks; rank++) {
		for (size_t i = 0; i < count; i++) {
			double next = load(blocks, rank * count + i, unit);

			store(blocks, i, unit, combine(load(blocks, i, unit), next, op));
		}
	}
	for (size_t i = 0; i < count; i++) {
		double value = load(blocks, i, unit);

		store(result, i, unit, isnan(value) ? NAN : value);
	}
}

void cc_mpi_fold(void *result, void *blocks, size_t count, int nranks, size_t unit,
		 enum collcomm_op op)
{
	femode_t callers;

	/* The default mode rounds to nearest, keeps subnormals and has no traps. */
	fegetmode(&callers);
	fesetmode(FE_DFL_MODE);
	fold(result, blocks, count, nranks, unit, op);
	fesetmode(&callers);
}
