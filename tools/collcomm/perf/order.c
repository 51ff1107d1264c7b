// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "order.h"

#define LONGEST_CHAIN 16

struct sum {
	const struct perf_order *order;
	const double *values;
	bool wide;
};

static int by_host(const void *a, const void *b, void *arg)
{
	unsigned int one = *(const unsigned int *)a, other = *(const unsigned int *)b;
	const unsigned int *lowest = arg;

	return (int)(lowest[one] - lowest[other]) ?: (int)(one - other);
}

bool perf_order_make(struct perf_order *order, const unsigned int *lowest, unsigned int nranks)
{
	*order = (struct perf_order){ .ranks = calloc(2 * nranks + 1, sizeof(*order->ranks)) };
	if (!order->ranks)
		return false;
	order->starts = order->ranks + nranks;
	for (unsigned int rank = 0; rank < nranks; rank++)
		order->ranks[rank] = rank;
	qsort_r(order->ranks, nranks, sizeof(*order->ranks), by_host, (void *)lowest);
	for (unsigned int i = 0; i < nranks; i++)
		if (lowest[order->ranks[i]] == order->ranks[i])
			order->starts[order->nhosts++] = i;
	order->starts[order->nhosts] = nranks;
	return true;
}

void perf_order_free(struct perf_order *order)
{
	free(order->ranks);
}

static double add(const struct sum *sum, double a, double b)
{
	return sum->wide ? a + b : (float)a + (float)b;
}

/* The left subtree is the largest complete one that leaves something for the right. */
static double sum_tree(const struct sum *sum, double (*leaf)(const struct sum *, unsigned int),
		       unsigned int first, unsigned int count)
{
	unsigned int left;

	if (count == 1)
		return leaf(sum, first);
	left = rounddown_pow_of_two(count - 1);
	return add(sum, sum_tree(sum, leaf, first, left),
		   sum_tree(sum, leaf, first + left, count - left));
}

static double input_at(const struct sum *sum, unsigned int index)
{
	return sum->values[sum->order->nhosts ? sum->order->ranks[index] : index];
}

static double sum_chain(const struct sum *sum, unsigned int first, unsigned int count)
{
	double total = input_at(sum, first);

	for (unsigned int i = 1; i < count; i++)
		total = add(sum, total, input_at(sum, first + i));
	return total;
}

static double sum_host(const struct sum *sum, unsigned int host)
{
	unsigned int first = sum->order->starts[host], count = sum->order->starts[host + 1] - first;

	return count <= LONGEST_CHAIN ? sum_chain(sum, first, count) :
					sum_tree(sum, input_at, first, count);
}

double perf_order_sum(const struct perf_order *order, const double *values, unsigned int nranks,
		      bool wide)
{
	const struct sum sum = { order, values, wide };

	return order->nhosts ? sum_tree(&sum, sum_host, 0, order->nhosts) :
			       sum_chain(&sum, 0, nranks);
}
