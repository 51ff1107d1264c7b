/* SPDX-License-Identifier: MIT */
/*
 * A float32 AllReduce on two ranks, for contenders that differ by a few per cent. Where a
 * communicator's memory lies moves its time by as much, so each has several, and a round uses them
 * all. These are inlined, so that @call is no indirect call.
 */
#ifndef MANY_COMMS_H
#define MANY_COMMS_H

#include <string.h>

#include "versus_mpi.h"

#define COMMS 8

/* On the contender's communicator number @index. */
typedef void (*sum_fn)(const struct trial *trial, int index);

static __always_inline double time_sums(struct trial *trial, bool calling, sum_fn call)
{
	double start = start_together(), time;
	bool wrong = false;

	for (int index = 0; index < COMMS; index++) {
		for (long i = 0; i < trial->calls; i++) {
			write_words(trial->send, trial->bytes, LINE, trial->inputs[i % VALUES]);
			if (calling)
				call(trial, index);
			wrong |= words_differ(trial->recv, trial->bytes, LINE,
					      trial->results[i % VALUES]);
		}
	}
	time = time_since(start);
	require_right(calling && wrong);
	return time / trial->calls / COMMS;
}

static __always_inline void check_sum(struct trial *trial, sum_fn call)
{
	write_words(trial->send, trial->bytes, 4, trial->inputs[1]);
	memset(trial->recv, 0, trial->bytes);
	call(trial, 0);
	require_right(words_differ(trial->recv, trial->bytes, 4, trial->results[1]));
}

static inline bool prepare_sum(struct trial *trial)
{
	for (int i = 0; i < VALUES; i++) {
		trial->inputs[i] = word_of(COLLCOMM_FLOAT32, i + 1 + rank);
		trial->results[i] = word_of(COLLCOMM_FLOAT32, 2 * i + 3);
	}
	return true;
}

#endif
