/* SPDX-License-Identifier: MIT */
/* `collcomm perf`: one rank's arguments for one row. */
#ifndef COLLCOMM_PERF_CALL_H
#define COLLCOMM_PERF_CALL_H

#include "perf.h"

struct perf_call {
	const struct perf_kind *kind;
	struct collcomm_comm *comm;
	struct collcomm_stream *stream;
	struct collcomm_window *window;
	char *memory; /* where the window starts */
	int rank;
	int nranks;
	struct perf_row row;
	char *send;
	char *recv;
	/* Of each rank's block, in elements, in a buffer that has one for each. */
	size_t *counts;
	size_t *offsets;
	bool misplaced; /* the last split gave this rank the wrong number or size */
};

static inline int perf_previous_rank(const struct perf_call *call)
{
	return (call->rank + call->nranks - 1) % call->nranks;
}

/* Sets the row's size and count for a size of at most @bytes, and the blocks. */
void perf_divide(struct perf_call *call, size_t bytes);
/* Sets the buffers. In place, both are within @first. */
void perf_place(struct perf_call *call, char *first, char *second, bool in_place);
/* Spoils the output, and then writes the input that goes with @seed. */
void perf_prepare(const struct perf_call *call, size_t seed);
/* Returns how many elements of the output are wrong. */
uint64_t perf_verify(const struct perf_call *call, size_t seed);

#endif
