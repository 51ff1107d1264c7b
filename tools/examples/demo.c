// SPDX-License-Identifier: MIT
/* `make demo`: checked sums of several sizes, in ordinary memory and in a window. */
#include <collcomm.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LARGEST ((size_t)16 << 20)

static void require(int err)
{
	if (!err)
		return;
	fprintf(stderr, "%s\n", collcomm_last_error());
	exit(1);
}

static double microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static void sum(struct collcomm_comm *comm, const float *send, float *recv, size_t count)
{
	require(collcomm_allreduce(send, recv, count, COLLCOMM_FLOAT32, COLLCOMM_SUM, comm, NULL));
}

/* Returns the number of wrong elements on all ranks. */
static uint64_t show(struct collcomm_comm *comm, const char *memory, float *send, size_t bytes)
{
	size_t rank = collcomm_rank(comm), n = collcomm_size(comm), count = bytes / sizeof(float);
	size_t calls = 4 * LARGEST / (bytes + 4096), ranks_total = n * (n - 1) / 2;
	struct collcomm_stats stats = { .size = sizeof(stats) };
	float *recv = send + LARGEST / sizeof(float);
	uint64_t wrong = 0;
	double time;

	for (size_t i = 0; i < count; i++)
		send[i] = 0;
	sum(comm, send, recv, count);
	for (size_t i = 0; i < count; i++)
		send[i] = i % 1000 + rank;
	sum(comm, send, recv, count);
	time = microseconds();
	for (size_t call = 0; call < calls; call++)
		sum(comm, send, recv, count);
	time = (microseconds() - time) / calls;
	require(collcomm_get_stats(comm, &stats));

	for (size_t i = 0; i < count; i++)
		wrong += recv[i] != i % 1000 * n + ranks_total;
	require(collcomm_allreduce(&wrong, &wrong, 1, COLLCOMM_UINT64, COLLCOMM_SUM, comm, NULL));
	if (!rank)
		printf("%10zu  %-8s  %-9s  %-9s  %10.2f  %7.2f  %s\n", bytes, memory,
		       stats.algorithm, stats.path, time, bytes / time / 1e3,
		       wrong ? "WRONG" : "ok");
	return wrong;
}

int main(void)
{
	struct collcomm_stats stats = { .size = sizeof(stats) };
	struct collcomm_window *window;
	struct collcomm_comm *comm;
	void *ordinary, *shared;
	uint64_t wrong = 0;

	require(collcomm_init(&comm, NULL));
	require(collcomm_get_stats(comm, &stats));
	require(collcomm_mem_alloc(&shared, 2 * LARGEST));
	require(collcomm_window_register(comm, shared, 2 * LARGEST, &window,
					 COLLCOMM_WINDOW_SYMMETRIC));
	ordinary = aligned_alloc(64, 2 * LARGEST);
	if (!ordinary) {
		perror("aligned_alloc");
		return 1;
	}

	if (!collcomm_rank(comm)) {
		printf("AllReduce, float32 sum, %d processes (transport %s%s%s, isa %s, waiting: %s)\n",
		       collcomm_size(comm), stats.transport, stats.hosts > 1 ? " and " : "",
		       stats.network, stats.isa, stats.waiting);
		printf("%10s  %-8s  %-9s  %-9s  %10s  %7s  %s\n", "bytes", "memory", "algorithm",
		       "path", "time (us)", "GB/s", "check");
	}
	for (size_t bytes = 8; bytes <= LARGEST; bytes *= 8)
		wrong += show(comm, "ordinary", ordinary, bytes);
	for (size_t bytes = LARGEST / 8; bytes <= LARGEST; bytes *= 8)
		wrong += show(comm, "window", shared, bytes);
	if (!collcomm_rank(comm))
		puts(wrong ? "Some results are wrong." : "Every element is correct on every rank.");

	free(ordinary);
	require(collcomm_window_deregister(comm, window));
	require(collcomm_mem_free(shared));
	require(collcomm_destroy(comm));
	return wrong ? 1 : 0;
}
