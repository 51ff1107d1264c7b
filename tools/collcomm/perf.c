// SPDX-License-Identifier: MIT
/* `collcomm perf`: what each rank measures. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "command.h"
#include "perf.h"

struct rank {
	const struct perf_options *options;
	struct collcomm_config config;
	struct collcomm_comm *comm;
	pthread_t thread;
	char *memory; /* the input, and then the output */
	size_t buffer_bytes;
	struct collcomm_window *window;
	double *samples;
	int status;
};

static void require(int err)
{
	if (!err)
		return;
	complain("%s", collcomm_last_error());
	exit(1);
}

static void combine(struct rank *rank, double *values, size_t count, enum collcomm_op op)
{
	require(collcomm_allreduce(values, values, count, COLLCOMM_FLOAT64, op, rank->comm, NULL));
}

static void barrier(struct rank *rank)
{
	combine(rank, NULL, 0, COLLCOMM_SUM);
}

static void call(struct rank *rank, const struct perf_row *row, const void *send, void *recv)
{
	require(collcomm_allreduce(send, recv, row->count, row->dtype, row->op, rank->comm, NULL));
}

static double time_loop(struct rank *rank, const struct perf_row *row, const void *send, void *recv)
{
	static const enum collcomm_op across_ranks[] = { COLLCOMM_SUM, COLLCOMM_AVG, COLLCOMM_MIN,
							 COLLCOMM_MAX };
	const struct perf_options *options = rank->options;
	uint64_t start;
	double time;

	barrier(rank);
	start = cc_now();
	for (size_t i = 0; i < options->iterations; i++) {
		call(rank, row, send, recv);
		if (options->blocking)
			barrier(rank);
	}
	time = (double)(cc_now() - start) / CC_USEC / options->iterations;
	if (options->average == PERF_RANK_0 && collcomm_rank(rank->comm))
		time = 0;
	combine(rank, &time, 1, across_ranks[options->average]);
	return time;
}

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Apart from the loop above, which reading the clock at every call would slow. */
static void time_calls(struct rank *rank, const struct perf_row *row, const void *send, void *recv,
		       struct perf_timing *timing)
{
	struct collcomm_stats stats = { .size = sizeof(stats) };
	size_t n = rank->options->iterations;
	double *samples = rank->samples, mean = 0, variance = 0;

	for (size_t i = 0; i < n; i++) {
		uint64_t start;

		if (!i || rank->options->blocking)
			barrier(rank);
		start = cc_now();
		call(rank, row, send, recv);
		samples[i] = (double)(cc_now() - start) / CC_USEC;
	}
	require(collcomm_get_stats(rank->comm, &stats));
	timing->algorithm = stats.algorithm;
	timing->path = stats.path;

	combine(rank, samples, n, COLLCOMM_MAX);
	qsort(samples, n, sizeof(*samples), compare_doubles);
	for (size_t i = 0; i < n; i++)
		mean += samples[i] / n;
	for (size_t i = 0; i < n; i++)
		variance += (samples[i] - mean) * (samples[i] - mean) / n;
	timing->min = samples[0];
	timing->median = (samples[(n - 1) / 2] + samples[n / 2]) / 2;
	timing->p99 = samples[div_round_up(99 * n, 100) - 1];
	timing->max = samples[n - 1];
	timing->variation = mean > 0 ? 100 * sqrt(variance) / mean : 0;
}

static void measure(struct rank *rank, struct perf_row *row, bool in_place)
{
	unsigned int me = collcomm_rank(rank->comm), nranks = collcomm_size(rank->comm);
	unsigned int shift = cc_dtype_shift(row->dtype);
	char *send = rank->memory + (rank->options->unalign << shift);
	char *recv = in_place ? send : send + rank->buffer_bytes;
	struct perf_timing *timing = &row->timings[in_place];
	double wrong = 0;

	perf_fill(send, row, me, nranks, 0);
	for (size_t i = 0; i < rank->options->warmups; i++)
		call(rank, row, send, recv);
	timing->time = time_loop(rank, row, send, recv);
	time_calls(rank, row, send, recv, timing);
	for (size_t seed = 1; seed <= rank->options->checks; seed++) {
		memset(recv, 0xa5, row->count << shift);
		perf_fill(send, row, me, nranks, seed);
		call(rank, row, send, recv);
		wrong += perf_count_wrong(recv, row, nranks, seed);
	}
	combine(rank, &wrong, 1, COLLCOMM_SUM);
	timing->wrong = wrong;
}

static void sweep_sizes(struct rank *rank, struct perf_report *report, struct perf_row row)
{
	const struct perf_options *options = rank->options;

	for (size_t bytes = options->min_bytes; bytes <= options->max_bytes;) {
		row.count = bytes >> cc_dtype_shift(row.dtype);
		measure(rank, &row, false);
		measure(rank, &row, true);
		if (!collcomm_rank(rank->comm))
			perf_report_row(report, &row);
		if (options->step_factor > 1)
			bytes = max_size(bytes * options->step_factor, 1);
		else
			bytes += options->step_bytes;
	}
}

static void sweep(struct rank *rank, struct perf_report *report)
{
	const struct perf_options *options = rank->options;

	for (int dtype = 0; dtype < CC_DTYPES; dtype++)
		for (int op = 0; op < CC_OPS; op++)
			if (perf_wants(options, dtype, op))
				sweep_sizes(rank, report,
					    (struct perf_row){ .dtype = dtype, .op = op });
}

static void allocate(struct rank *rank)
{
	const struct perf_options *options = rank->options;
	size_t bytes;

	rank->buffer_bytes =
		align_up(options->max_bytes + (options->unalign + 1) * sizeof(double), 4 * CC_KIB);
	bytes = 2 * rank->buffer_bytes;
	if (options->registration == 2)
		require(collcomm_mem_alloc((void **)&rank->memory, bytes));
	else
		rank->memory = aligned_alloc(4 * CC_KIB, bytes);
	rank->samples = calloc(options->iterations, sizeof(*rank->samples));
	if (!rank->memory || !rank->samples) {
		complain("no memory for two buffers of %zu bytes; lower -e", options->max_bytes);
		exit(1);
	}
	if (options->registration)
		require(collcomm_window_register(rank->comm, rank->memory, bytes, &rank->window,
						 COLLCOMM_WINDOW_SYMMETRIC));
}

static void *run_rank(void *arg)
{
	struct collcomm_stats stats = { .size = sizeof(stats) };
	struct rank *rank = arg;
	const struct perf_options *options = rank->options;
	struct perf_report report = { .options = options };
	bool reports;

	require(collcomm_init(&rank->comm, &rank->config));
	require(collcomm_get_stats(rank->comm, &stats));
	allocate(rank);
	reports = !collcomm_rank(rank->comm);
	report.nranks = collcomm_size(rank->comm);
	if (reports && !perf_report_start(&report, &stats))
		exit(1);
	for (size_t cycle = 0; !options->cycles || cycle < options->cycles; cycle++)
		sweep(rank, &report);
	if (reports)
		rank->status = !perf_report_end(&report) || report.wrong;
	require(collcomm_destroy(rank->comm));
	if (options->registration == 2)
		require(collcomm_mem_free(rank->memory));
	else
		free(rank->memory);
	free(rank->samples);
	return NULL;
}

/* The launcher numbers processes. Each has as many ranks as it has threads. */
static int run_threads(const struct rank *model)
{
	static struct rank ranks[CC_MAX_RANKS];
	static struct collcomm_id id;
	int nthreads = model->options->nthreads, status = 0;
	struct collcomm_comm *processes;

	require(collcomm_init(&processes, &model->config));
	/* An id of their own keeps these ranks from other jobs', with a launcher or without. */
	if (!collcomm_rank(processes))
		require(collcomm_id_create(&id, NULL));
	require(collcomm_allreduce(&id, &id, sizeof(id), COLLCOMM_UINT8, COLLCOMM_BOR, processes,
				   NULL));
	for (int i = 0; i < nthreads; i++) {
		ranks[i] = *model;
		ranks[i].config.id = &id;
		ranks[i].config.rank = collcomm_rank(processes) * nthreads + i;
		ranks[i].config.nranks = collcomm_size(processes) * nthreads;
		if (pthread_create(&ranks[i].thread, NULL, run_rank, &ranks[i])) {
			complain("cannot start thread %d", i);
			exit(1);
		}
	}
	for (int i = 0; i < nthreads; i++) {
		pthread_join(ranks[i].thread, NULL);
		status |= ranks[i].status;
	}
	collcomm_destroy(processes);
	return status;
}

int perf_command(int argc, char **argv)
{
	static struct perf_options options;
	struct rank rank = { .options = &options, .config = COLLCOMM_CONFIG_INIT };

	perf_parse(&options, argc, argv);
	rank.config.timeout_ms = options.timeout_ms;
	if (options.nthreads > 1)
		return run_threads(&rank);
	run_rank(&rank);
	return rank.status;
}
