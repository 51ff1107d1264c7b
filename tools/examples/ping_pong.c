// SPDX-License-Identifier: MIT
/*
 * Ping-pong with put-and-signal. Run it with `collcomm run -n 2 PROGRAM`, or any even number: the
 * ranks play in pairs.
 */
#include <collcomm.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 1024
#define ROUNDS 100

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
	struct collcomm_wait wait;
	int32_t send[COUNT], *recv;
	int rank, peer, wrong = 0;

	require(collcomm_init(&comm, NULL));
	if (collcomm_size(comm) % 2) {
		fputs("ping_pong needs an even number of ranks: collcomm run -n 2 PROGRAM\n",
		      stderr);
		collcomm_destroy(comm);
		return 2;
	}
	rank = collcomm_rank(comm);
	peer = rank ^ 1;
	wait = (struct collcomm_wait){ .count = 1, .peer = peer };
	require(collcomm_stream_create(&stream));
	/* Only the target of a put needs to be in a window. */
	require(collcomm_mem_alloc((void **)&recv, 2 * sizeof(send)));
	require(collcomm_window_register(comm, recv, 2 * sizeof(send), &window,
					 COLLCOMM_WINDOW_SYMMETRIC));

	for (int round = 0; round < ROUNDS; round++) {
		/* The next ping may land while this one is read, so they use the halves in turn. */
		size_t half = round % 2;

		for (int i = 0; i < COUNT; i++)
			send[i] = (rank * ROUNDS + round) * COUNT + i;
		if (rank > peer)
			require(collcomm_wait_signal(1, &wait, comm, stream));
		require(collcomm_put_signal(send, COUNT, COLLCOMM_INT32, peer, window,
					    half * sizeof(send), 0, 0, 0, comm, stream));
		if (rank < peer)
			require(collcomm_wait_signal(1, &wait, comm, stream));
		require(collcomm_stream_synchronize(stream));
		for (int i = 0; i < COUNT; i++)
			wrong += recv[half * COUNT + i] != (peer * ROUNDS + round) * COUNT + i;
	}
	printf("rank %d: %d round trips with rank %d: %s\n", rank, ROUNDS, peer,
	       wrong ? "WRONG" : "ok");

	require(collcomm_window_deregister(comm, window));
	require(collcomm_mem_free(recv));
	require(collcomm_stream_destroy(stream));
	require(collcomm_destroy(comm));
	return wrong ? 1 : 0;
}
