// SPDX-License-Identifier: MIT
/*
 * A put against memcpy(). Rank 0 copies a fresh, ordinary buffer into memory from
 * collcomm_mem_alloc(): the peer's part of the window, or its own. Nobody reads that meanwhile.
 */
#include <string.h>

#include "versus_mpi.h"

enum {
	MEMCPY,
	PUT
};

static const struct contender contenders[] = {
	{ "memcpy", .variant = MEMCPY },
	{ "put", .variant = PUT },
	{},
};

static void copy(const struct trial *trial)
{
	if (trial->contender->variant == PUT)
		require(collcomm_put(trial->send, trial->bytes, COLLCOMM_UINT8, 1, trial->window,
				     trial->room, 0, 0, comm, NULL));
	else
		memcpy(trial->recv, trial->send, trial->bytes);
}

static double time_loop(struct trial *trial, bool calling)
{
	double start = start_together();

	for (long i = 0; !rank && i < trial->calls; i++) {
		write_words(trial->send, trial->bytes, LINE, i);
		if (calling)
			copy(trial);
	}
	return time_since(start) / trial->calls;
}

static void check(struct trial *trial)
{
	const struct collcomm_wait wait = { .count = 1, .peer = 0 };
	int owner = trial->contender->variant == PUT;
	static uint32_t word;

	word++;
	if (!rank) {
		write_words(trial->send, trial->bytes, 4, ~word);
		copy(trial);
		require(collcomm_signal(owner, 0, 0, 0, comm, NULL));
	}
	if (rank == owner) {
		require(collcomm_wait_signal(1, &wait, comm, NULL));
		require_right(words_differ(trial->recv, trial->bytes, 4, ~word));
	}
	MPI_Barrier(MPI_COMM_WORLD);
}

static bool prepare(struct trial *trial)
{
	trial->recv = trial->shared + trial->room;
	return true;
}

const struct suite put_suite = {
	.name = "put",
	.contenders = contenders,
	.prepare = prepare,
	.check = check,
	.time_loop = time_loop,
};
