// SPDX-License-Identifier: MIT
/* A barrier made of signals. Run it with `collcomm run -n N PROGRAM`, for any N. */
#include <collcomm.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 100

static void require(int err)
{
	if (!err)
		return;
	fprintf(stderr, "%s\n", collcomm_last_error());
	exit(1);
}

/* One group signals every rank, this one too; then one wait names every rank. */
static void barrier(struct collcomm_comm *comm, struct collcomm_stream *stream)
{
	int nranks = collcomm_size(comm);
	struct collcomm_wait *waits = calloc(nranks, sizeof(*waits));

	if (!waits)
		abort();
	require(collcomm_group_start());
	for (int peer = 0; peer < nranks; peer++) {
		require(collcomm_signal(peer, 0, 0, 0, comm, stream));
		waits[peer] = (struct collcomm_wait){ .count = 1, .peer = peer };
	}
	require(collcomm_group_end());
	require(collcomm_wait_signal(nranks, waits, comm, stream));
	free(waits);
}

int main(void)
{
	struct collcomm_window *window;
	struct collcomm_stream *stream;
	struct collcomm_comm *comm;
	int rank, nranks, wrong = 0;
	int32_t *reached; /* the round that each rank has got to */

	require(collcomm_init(&comm, NULL));
	rank = collcomm_rank(comm);
	nranks = collcomm_size(comm);
	require(collcomm_stream_create(&stream));
	require(collcomm_mem_alloc((void **)&reached, nranks * sizeof(*reached)));
	require(collcomm_window_register(comm, reached, nranks * sizeof(*reached), &window,
					 COLLCOMM_WINDOW_SYMMETRIC));

	for (int32_t round = 1; round <= ROUNDS; round++) {
		for (int peer = 0; peer < nranks; peer++)
			require(collcomm_put(&round, 1, COLLCOMM_INT32, peer, window,
					     rank * sizeof(round), 0, 0, comm, stream));
		barrier(comm, stream);
		require(collcomm_stream_synchronize(stream));
		/* A signal follows the puts before it, so no rank is seen behind. */
		for (int peer = 0; peer < nranks; peer++)
			wrong += reached[peer] != round;
		/* Nor ahead: this holds back the next round's puts. */
		barrier(comm, stream);
	}
	require(collcomm_stream_synchronize(stream));
	printf("rank %d: %d rounds in step with %d ranks: %s\n", rank, ROUNDS, nranks,
	       wrong ? "WRONG" : "ok");

	require(collcomm_window_deregister(comm, window));
	require(collcomm_mem_free(reached));
	require(collcomm_stream_destroy(stream));
	require(collcomm_destroy(comm));
	return wrong ? 1 : 0;
}
