// SPDX-License-Identifier: MIT
/* Quantiles from the samples while they are few, and then from 128 buckets for each doubling. */
#include <stdlib.h>

#include "util.h"

#define BUCKET_BITS 7
#define BUCKETS (1 << BUCKET_BITS)
#define OCTAVES (64 - BUCKET_BITS + 1)

/* Octave 0 has the values below BUCKETS, and the buckets of octave n are 2^(n - 1) wide. */
static void count_in_bucket(struct trace_quantiles *quantiles, uint64_t ns)
{
	unsigned int octave = ns < BUCKETS ? 0 : 64 - BUCKET_BITS - __builtin_clzll(ns);

	if (!quantiles->octaves[octave])
		quantiles->octaves[octave] = trace_alloc(BUCKETS, sizeof(uint64_t));
	quantiles->octaves[octave][octave ? (ns >> (octave - 1)) - BUCKETS : ns]++;
}

static uint64_t bucket_middle(unsigned int octave, uint64_t bucket)
{
	uint64_t width;

	if (!octave)
		return bucket;
	width = (uint64_t)1 << (octave - 1);
	return (BUCKETS + bucket) * width + width / 2;
}

void trace_quantiles_add(struct trace_quantiles *quantiles, uint64_t ns)
{
	uint64_t count = quantiles->count++;

	if (count < TRACE_EXACT_SAMPLES) {
		if (!(count & (count - 1)))
			quantiles->samples =
				trace_resize(quantiles->samples, 2 * count, sizeof(ns));
		quantiles->samples[count] = ns;
		return;
	}
	if (count == TRACE_EXACT_SAMPLES) {
		quantiles->octaves = trace_alloc(OCTAVES, sizeof(uint64_t *));
		for (size_t i = 0; i < count; i++)
			count_in_bucket(quantiles, quantiles->samples[i]);
		free(quantiles->samples);
		quantiles->samples = NULL;
	}
	count_in_bucket(quantiles, ns);
}

static int by_value(const void *a, const void *b)
{
	return TRACE_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t trace_quantile(struct trace_quantiles *quantiles, unsigned int percent)
{
	uint64_t place = div_round_up(quantiles->count * percent, 100), seen = 0;

	if (quantiles->samples) {
		qsort(quantiles->samples, quantiles->count, sizeof(uint64_t), by_value);
		return quantiles->samples[place - 1];
	}
	for (unsigned int octave = 0; octave < OCTAVES; octave++) {
		for (size_t bucket = 0; quantiles->octaves[octave] && bucket < BUCKETS; bucket++) {
			seen += quantiles->octaves[octave][bucket];
			if (seen >= place)
				return bucket_middle(octave, bucket);
		}
	}
	return 0;
}

void trace_quantiles_free(struct trace_quantiles *quantiles)
{
	for (unsigned int octave = 0; quantiles->octaves && octave < OCTAVES; octave++)
		free(quantiles->octaves[octave]);
	free(quantiles->octaves);
	free(quantiles->samples);
}
