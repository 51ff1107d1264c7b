// SPDX-License-Identifier: MIT
/*
 * Fan-in: every rank puts a block at its own offset in rank 0's window, and rank 0 waits for them
 * all at once. Run it with `collcomm run -n N PROGRAM`, for any N.
 */
#include <collcomm.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 1024
#define ROOT 0

static void require(int err)
{
	if (!err)
		return;
	fprintf(stderr, "%s\n", collcomm_last_error());
	exit(1);
}

int main(void)
{
	struct collcomm_window *window;
	struct collcomm_stream *stream;
	struct collcomm_comm *comm;
	int32_t block[COUNT], *blocks;
	int rank, nranks, wrong = 0;
	size_t bytes;

	require(collcomm_init(&comm, NULL));
	rank = collcomm_rank(comm);
	nranks = collcomm_size(comm);
	require(collcomm_stream_create(&stream));
	/* Every rank registers, but only the root needs room. */
	bytes = rank == ROOT ? nranks * sizeof(block) : 0;
	require(collcomm_mem_alloc((void **)&blocks, bytes));
	require(collcomm_window_register(comm, blocks, bytes, &window, 0));

	for (int i = 0; i < COUNT; i++)
		block[i] = rank * COUNT + i + 1;
	require(collcomm_put_signal(block, COUNT, COLLCOMM_INT32, ROOT, window,
				    rank * sizeof(block), 0, 0, 0, comm, stream));
	if (rank == ROOT) {
		struct collcomm_wait *waits = calloc(nranks, sizeof(*waits));

		if (!waits)
			abort();
		for (int peer = 0; peer < nranks; peer++)
			waits[peer] = (struct collcomm_wait){ .count = 1, .peer = peer };
		require(collcomm_wait_signal(nranks, waits, comm, stream));
		free(waits);
	}
	require(collcomm_stream_synchronize(stream));
	if (rank == ROOT) {
		for (int i = 0; i < nranks * COUNT; i++)
			wrong += blocks[i] != i + 1;
		printf("rank %d: blocks from %d ranks: %s\n", rank, nranks, wrong ? "WRONG" : "ok");
	}

	require(collcomm_window_deregister(comm, window));
	require(collcomm_mem_free(blocks));
	require(collcomm_stream_destroy(stream));
	require(collcomm_destroy(comm));
	return wrong ? 1 : 0;
}
