/* SPDX-License-Identifier: MIT */
/* `collcomm perf`: its options, its data and its report. */
#ifndef COLLCOMM_PERF_H
#define COLLCOMM_PERF_H

#include <stdio.h>

#include "reduce/reduce.h"

enum perf_average {
	PERF_RANK_0,
	PERF_MEAN,
	PERF_MIN,
	PERF_MAX
};

struct perf_options {
	size_t min_bytes;
	size_t max_bytes;
	size_t step_bytes;
	size_t step_factor; /* 1: go by @step_bytes */
	unsigned int dtypes; /* a bit for each */
	unsigned int ops;
	unsigned int registration;
	size_t unalign;
	size_t iterations;
	size_t warmups;
	size_t cycles; /* 0: for ever */
	size_t checks;
	enum perf_average average;
	bool blocking;
	bool per_iteration;
	unsigned int nthreads;
	int timeout_ms;
	bool json;
	const char *output_file;
};

void perf_parse(struct perf_options *options, int argc, char **argv);
static inline bool perf_wants(const struct perf_options *options, int dtype, int op)
{
	return (options->dtypes & 1U << dtype) && (options->ops & 1U << op) &&
	       cc_kernels_plain.fold[dtype][op];
}

/* nccl-tests' name for it. */
const char *perf_dtype_name(enum collcomm_dtype dtype);

/* Microseconds. All but the first are over single calls, each as long as its slowest rank's. */
struct perf_timing {
	double time;
	double median;
	double p99;
	double min;
	double max;
	double variation; /* standard deviation, as a percentage of the mean */
	uint64_t wrong;
	const char *algorithm;
	const char *path;
};

struct perf_row {
	size_t count;
	enum collcomm_dtype dtype;
	enum collcomm_op op;
	struct perf_timing timings[2]; /* out of place, in place */
};

/* Inputs whose reduction is exact in any order, so that one answer serves every algorithm. */
void perf_fill(void *buffer, const struct perf_row *row, unsigned int rank, unsigned int nranks,
	       size_t seed);
uint64_t perf_count_wrong(const void *buffer, const struct perf_row *row, unsigned int nranks,
			  size_t seed);

struct perf_report {
	const struct perf_options *options;
	unsigned int nranks;
	FILE *json[2]; /* standard output and the file, if they take it */
	size_t rows;
	double total_busbw;
	uint64_t wrong;
};

/* The first and last return false after complaining. */
bool perf_report_start(struct perf_report *report, const struct collcomm_stats *stats);
void perf_report_row(struct perf_report *report, const struct perf_row *row);
bool perf_report_end(struct perf_report *report);

#endif
