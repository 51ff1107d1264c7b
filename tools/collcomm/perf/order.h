/* SPDX-License-Identifier: MIT */
/* The order in which the library promises to add floats, worked out without its plans. */
#ifndef COLLCOMM_PERF_ORDER_H
#define COLLCOMM_PERF_ORDER_H

#include "base/util.h"

struct perf_order {
	unsigned int nhosts; /* 0: rank order */
	unsigned int *ranks; /* host after host, by their lowest ranks */
	unsigned int *starts; /* of each host in @ranks, and then the end */
};

/* @lowest has, for each rank, the lowest on its host. Returns false if there is no memory. */
bool perf_order_make(struct perf_order *order, const unsigned int *lowest, unsigned int nranks);
void perf_order_free(struct perf_order *order);

/* Adds up @values, one for each rank, in float64 if @wide and else in float32. */
double perf_order_sum(const struct perf_order *order, const double *values, unsigned int nranks,
		      bool wide);

#endif
