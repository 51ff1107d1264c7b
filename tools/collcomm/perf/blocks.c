// SPDX-License-Identifier: MIT
/* Where a call's blocks lie, and whose data each must hold afterwards. */
#include <string.h>

#include "call.h"

/* nccl-tests rounds a block down to this. */
#define BLOCK_UNIT ((size_t)16)

static bool has(const struct perf_call *call, unsigned int traits)
{
	return call->kind->traits & traits;
}

static size_t bytes_of(const struct perf_call *call, size_t count)
{
	return count << cc_dtype_shift(call->row.dtype);
}

/* The uneven shares go as 1, 3, 5... and add up to what the even ones do. */
static size_t uneven_count(size_t total, size_t share, size_t n)
{
	__uint128_t wide = total;

	return wide * (share + 1) * (share + 1) / n / n - wide * share * share / n / n;
}

void perf_divide(struct perf_call *call, size_t bytes)
{
	size_t n = has(call, PERF_BLOCKS) ? call->nranks : 1, offset = 0;
	/* In an all-to-all, this gives both ends of a pair the same count. */
	size_t turn = perf_is_alltoall(call->kind) ? call->rank : 0;
	struct perf_row *row = &call->row;

	if (has(call, PERF_BLOCKS))
		bytes = bytes / n / BLOCK_UNIT * BLOCK_UNIT;
	row->count = bytes >> cc_dtype_shift(row->dtype);
	row->bytes = bytes_of(call, n * row->count);
	for (size_t i = 0; i < n; i++) {
		call->counts[i] = row->count;
		if (has(call, PERF_UNEVEN))
			call->counts[i] = uneven_count(n * row->count, (i + turn) % n, n);
		call->offsets[i] = offset;
		offset += call->counts[i];
	}
}

void perf_place(struct perf_call *call, char *first, char *second, bool in_place)
{
	call->send = first;
	call->recv = in_place ? first : second;
	if (in_place && has(call, PERF_SENDS_BLOCKS))
		call->recv += bytes_of(call, call->offsets[call->rank]);
	if (in_place && has(call, PERF_RECEIVES_BLOCKS))
		call->send += bytes_of(call, call->offsets[call->rank]);
}

/* Of a buffer that is one block. */
static size_t own_count(const struct perf_call *call)
{
	return call->counts[has(call, PERF_BLOCKS) ? call->rank : 0];
}

/* Each block of an input has data of its own. */
static size_t block_seed(size_t seed, int block)
{
	return seed * CC_MAX_RANKS + block;
}

void perf_prepare(const struct perf_call *call, size_t seed)
{
	const struct perf_row *row = &call->row;

	memset(call->recv, 0xa5,
	       has(call, PERF_RECEIVES_BLOCKS) ? row->bytes : bytes_of(call, own_count(call)));
	if (!has(call, PERF_SENDS_BLOCKS)) {
		perf_fill(call->send, own_count(call), row, call->rank, call->nranks,
			  block_seed(seed, 0));
		return;
	}
	for (int i = 0; i < call->nranks; i++)
		perf_fill(call->send + bytes_of(call, call->offsets[i]), call->counts[i], row,
			  call->rank, call->nranks, block_seed(seed, i));
}

static int first_source(const struct perf_call *call)
{
	if (has(call, PERF_REDUCES))
		return 0;
	return has(call, PERF_FROM_ROOT) ? call->row.root : perf_previous_rank(call);
}

static unsigned int count_terms(const struct perf_call *call)
{
	if (has(call, PERF_PREFIX))
		return call->rank + !has(call, PERF_EXCLUSIVE);
	return has(call, PERF_REDUCES) ? call->nranks : 1;
}

uint64_t perf_verify(const struct perf_call *call, size_t seed)
{
	const struct perf_row *row = &call->row;
	uint64_t wrong = 0;

	if ((has(call, PERF_TO_ROOT) && call->rank != row->root) || !count_terms(call))
		return 0;
	seed = block_seed(seed, has(call, PERF_SENDS_BLOCKS) ? call->rank : 0);
	if (!has(call, PERF_RECEIVES_BLOCKS))
		return perf_count_wrong(call->recv, own_count(call), row, first_source(call),
					count_terms(call), call->nranks, seed);
	for (int i = 0; i < call->nranks; i++)
		wrong += perf_count_wrong(call->recv + bytes_of(call, call->offsets[i]),
					  call->counts[i], row, i, 1, call->nranks, seed);
	return wrong;
}
