// SPDX-License-Identifier: MIT
/* The table and the JSON. Every string in them is one of our own constants. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "command.h"
#include "perf.h"

static size_t row_bytes(const struct perf_row *row)
{
	return row->count << cc_dtype_shift(row->dtype);
}

/* GB/s. */
static double algbw(const struct perf_row *row, const struct perf_timing *timing)
{
	return timing->time > 0 ? row_bytes(row) / timing->time / 1e3 : 0;
}

static double busbw(const struct perf_report *report, const struct perf_row *row,
		    const struct perf_timing *timing)
{
	return algbw(row, timing) * 2 * (report->nranks - 1) / report->nranks;
}

static void print_heading(const struct perf_report *report, const struct collcomm_stats *stats)
{
	const struct perf_options *options = report->options;
	bool more = options->per_iteration;

	printf("# collcomm perf: allreduce, %u ranks, transport %s, isa %s, waiting: %s\n",
	       report->nranks, stats->transport, stats->isa, stats->waiting);
	printf("# minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %zu iters: %zu validation: %zu\n",
	       options->min_bytes, options->max_bytes,
	       options->step_factor > 1 ? options->step_factor : options->step_bytes,
	       options->step_factor > 1 ? "factor" : "bytes", options->warmups, options->iterations,
	       options->checks);
	if (report->nranks == 1)
		puts("# One rank moves no data. For more: collcomm run -n 2 collcomm perf");
	printf("#\n#%50s %35s %35s %*s %*s\n", "", "out-of-place", "in-place", more ? 59 : 19,
	       "out-of-place", more ? 59 : 19, "in-place");
	printf("#%11s %12s %9s %7s %8s", "size", "count", "type", "redop", "root");
	for (int i = 0; i < 2; i++)
		printf(" %10s %8s %8s %6s", "time", "algbw", "busbw", "#wrong");
	for (int i = 0; i < 2; i++) {
		printf(" %9s %9s", "median", "p99");
		if (more)
			printf(" %9s %9s %9s %9s", "i_min", "i_max", "i_p99", "i_cv%");
	}
	printf("\n#%11s %12s %26s", "(B)", "(elements)", "");
	for (int i = 0; i < 2; i++)
		printf(" %10s %8s %8s %6s", "(us)", "(GB/s)", "(GB/s)", "");
	for (int i = 0; i < 2; i++) {
		printf(" %9s %9s", "(us)", "(us)");
		if (more)
			printf(" %9s %9s %9s %9s", "(us)", "(us)", "(us)", "(%)");
	}
	putchar('\n');
}

bool perf_report_start(struct perf_report *report, const struct collcomm_stats *stats)
{
	const struct perf_options *options = report->options;

	report->json[0] = options->json ? stdout : NULL;
	report->json[1] = options->output_file ? fopen(options->output_file, "we") : NULL;
	if (options->output_file && !report->json[1]) {
		complain("cannot write '%s': %s", options->output_file, strerror(errno));
		return false;
	}
	if (!options->json)
		print_heading(report, stats);
	for (size_t i = 0; i < ARRAY_SIZE(report->json); i++)
		if (report->json[i])
			fprintf(report->json[i],
				"{\n  \"version\": 1, \"collective\": \"allreduce\", \"nranks\": %u, \"transport\": \"%s\", \"isa\": \"%s\",\n  \"iters\": %zu, \"warmup_iters\": %zu,\n  \"results\": [",
				report->nranks, stats->transport, stats->isa, options->iterations,
				options->warmups);
	return true;
}

static const char *format_wrong(char text[24], const struct perf_report *report,
				const struct perf_timing *timing, const char *unchecked)
{
	snprintf(text, 24, "%" PRIu64, timing->wrong);
	return report->options->checks ? text : unchecked;
}

static void print_row(const struct perf_report *report, const struct perf_row *row)
{
	const struct perf_timing *timing;
	char wrong[24];

	printf("%12zu %12zu %9s %7s %8d", row_bytes(row), row->count, perf_dtype_name(row->dtype),
	       cc_op_name(row->op), -1);
	for (timing = row->timings; timing < row->timings + 2; timing++)
		printf(" %10.2f %8.2f %8.2f %6s", timing->time, algbw(row, timing),
		       busbw(report, row, timing), format_wrong(wrong, report, timing, "N/A"));
	for (timing = row->timings; timing < row->timings + 2; timing++) {
		printf(" %9.2f %9.2f", timing->median, timing->p99);
		if (report->options->per_iteration)
			printf(" %9.2f %9.2f %9.2f %9.1f", timing->min, timing->max, timing->p99,
			       timing->variation);
	}
	putchar('\n');
}

static void write_row(FILE *to, const struct perf_report *report, const struct perf_row *row)
{
	char wrong[24];

	fprintf(to,
		"%s\n    {\"size\": %zu, \"count\": %zu, \"type\": \"%s\", \"redop\": \"%s\", \"root\": -1",
		report->rows ? "," : "", row_bytes(row), row->count, perf_dtype_name(row->dtype),
		cc_op_name(row->op));
	for (int in_place = 0; in_place < 2; in_place++) {
		const struct perf_timing *timing = &row->timings[in_place];

		fprintf(to,
			",\n     \"%s\": {\"time\": %.4f, \"algbw\": %.6g, \"busbw\": %.6g, \"wrong\": %s, ",
			in_place ? "in_place" : "out_of_place", timing->time, algbw(row, timing),
			busbw(report, row, timing), format_wrong(wrong, report, timing, "null"));
		fprintf(to,
			"\"median\": %.4f, \"p99\": %.4f, \"min\": %.4f, \"max\": %.4f, \"cv\": %.2f, ",
			timing->median, timing->p99, timing->min, timing->max, timing->variation);
		fprintf(to, "\"algorithm\": \"%s\", \"path\": \"%s\"}", timing->algorithm,
			timing->path);
	}
	fputc('}', to);
}

void perf_report_row(struct perf_report *report, const struct perf_row *row)
{
	if (!report->options->json)
		print_row(report, row);
	for (size_t i = 0; i < ARRAY_SIZE(report->json); i++)
		if (report->json[i])
			write_row(report->json[i], report, row);
	fflush(stdout);
	report->rows++;
	for (int in_place = 0; in_place < 2; in_place++) {
		report->total_busbw += busbw(report, row, &row->timings[in_place]);
		report->wrong += row->timings[in_place].wrong;
	}
}

bool perf_report_end(struct perf_report *report)
{
	double average = report->total_busbw / (2 * report->rows);

	if (!report->options->json)
		printf("# Out of bounds values : %" PRIu64 " %s\n# Avg bus bandwidth    : %g\n#\n",
		       report->wrong, report->wrong ? "FAILED" : "OK", average);
	for (size_t i = 0; i < ARRAY_SIZE(report->json); i++)
		if (report->json[i])
			fprintf(report->json[i],
				"\n  ],\n  \"wrong\": %" PRIu64 ", \"avg_busbw\": %.6g\n}\n",
				report->wrong, average);
	if (report->json[1] && (ferror(report->json[1]) | fclose(report->json[1]))) {
		complain("cannot write '%s': %s", report->options->output_file, strerror(errno));
		return false;
	}
	return true;
}
