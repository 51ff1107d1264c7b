// SPDX-License-Identifier: MIT
/*
 * What queueing an 8-byte operation costs its caller, against a direct 8-byte AllReduce.
 *
 * A proxy is only awake beside its caller if it has a CPU, and two ranks on two cores leave none.
 * So each rank's proxy gets the other rank's CPU, and rank 1 sleeps while rank 0 is timed; then it
 * queues its own part. The "-shared" contenders leave the proxy on the caller's CPU, the default,
 * where it cannot contend for the queue's cache lines.
 */
#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "versus_mpi.h"

#define BATCH 64
#define BATCHES 8
/* Long enough for idle proxies to stop spinning. */
#define SETTLE_US 2000

enum {
	QUEUED = 1,
	PUT = 2,
	SHARED = 4
};

static const struct contender contenders[] = {
	{ "direct", .untouched = true },
	{ "allreduce", .untouched = true, .variant = QUEUED },
	{ "put", .untouched = true, .variant = QUEUED | PUT },
	{ "allreduce-shared", .untouched = true, .variant = QUEUED | SHARED },
	{ "put-shared", .untouched = true, .variant = QUEUED | PUT | SHARED },
	{},
};

/* Each call of a batch has its own. */
struct slots {
	float send[BATCH][2];
	float recv[BATCH][2];
	float unread[2];
};

static struct lane {
	struct collcomm_comm *comm;
	struct collcomm_stream *stream;
	struct collcomm_window *window;
	struct slots *slots;
} lanes[2]; /* the proxy on the other rank's CPU, and on the caller's */

/* To wait in MPI would be to spin. */
static sem_t *turns;
static MPI_Win turns_window;

static void open_lane(struct lane *lane)
{
	lane->comm = join();
	require(collcomm_stream_create(&lane->stream));
	require(collcomm_mem_alloc((void **)&lane->slots, sizeof(*lane->slots)));
	require(collcomm_window_register(lane->comm, lane->slots, sizeof(*lane->slots),
					 &lane->window, 0));
}

static void open_lanes(size_t room)
{
	int cpus[2] = {}, unit;
	MPI_Aint size;
	char text[16];

	cpus[rank] = sched_getcpu();
	MPI_Allreduce(MPI_IN_PLACE, cpus, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (cpus[0] == cpus[1])
		die("the ranks must be bound to different CPUs");
	snprintf(text, sizeof(text), "%d", cpus[!rank]);
	setenv("COLLCOMM_THREAD_CPUS", text, 1);
	open_lane(&lanes[0]);
	unsetenv("COLLCOMM_THREAD_CPUS");
	open_lane(&lanes[1]);

	MPI_Win_allocate_shared(rank ? 0 : 2 * sizeof(*turns), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
				&turns, &turns_window);
	MPI_Win_shared_query(turns_window, 0, &size, &unit, &turns);
	if (sem_init(&turns[rank], 1, 0))
		die("cannot make a semaphore");
	MPI_Barrier(MPI_COMM_WORLD);
}

static void close_lanes(void)
{
	MPI_Win_free(&turns_window);
	for (struct lane *lane = lanes; lane < lanes + 2; lane++) {
		require(collcomm_stream_destroy(lane->stream));
		require(collcomm_destroy(lane->comm));
		require(collcomm_mem_free(lane->slots));
	}
}

static void await_turn(void)
{
	while (sem_wait(&turns[rank]))
		if (errno != EINTR)
			die("cannot wait on a semaphore");
}

static int put(const struct lane *lane, int slot, const float *to)
{
	return collcomm_put(lane->slots->send[slot], 2, COLLCOMM_FLOAT32, 1, lane->window,
			    (const char *)to - (char *)lane->slots, 0, 0, lane->comm, lane->stream);
}

/* Returns as soon as the proxy has run, so that it is still looking for more. */
static void wake_proxy(const struct lane *lane)
{
	int err;

	for (int i = 0; i < BATCH; i++)
		require(put(lane, i, lane->slots->unread));
	while ((err = collcomm_stream_query(lane->stream)) == -EAGAIN)
		sched_yield();
	require(err);
}

static double queue_batch(const struct lane *lane, bool puts)
{
	struct slots *slots = lane->slots;
	double start = now();

	for (int i = 0; i < BATCH; i++)
		require(puts ? put(lane, i, slots->recv[i]) :
			       collcomm_allreduce(slots->send[i], slots->recv[i], 2,
						  COLLCOMM_FLOAT32, COLLCOMM_SUM, lane->comm,
						  lane->stream));
	return now() - start;
}

/* Rank 0 returns the time that it took to queue a batch. */
static double run_batch(const struct lane *lane, bool puts)
{
	const struct collcomm_wait wait = { .count = 1, .peer = 0 };
	static unsigned int batches;
	float first = ++batches % VALUES * BATCH + 1;
	double time = 0;

	for (int i = 0; i < 2 * BATCH; i++)
		lane->slots->send[i / 2][i % 2] = first + i;
	if (!rank) {
		usleep(SETTLE_US);
		wake_proxy(lane);
		time = queue_batch(lane, puts);
		if (puts)
			require(collcomm_signal(1, 0, 0, 0, lane->comm, lane->stream));
		sem_post(&turns[1]);
	} else {
		await_turn();
		if (puts)
			require(collcomm_wait_signal(1, &wait, lane->comm, NULL));
		else
			queue_batch(lane, false);
	}
	require(collcomm_stream_synchronize(lane->stream));
	for (int i = 0; (rank || !puts) && i < 2 * BATCH; i++)
		require_right(lane->slots->recv[i / 2][i % 2] != (first + i) * (puts ? 1 : 2));
	if (rank)
		sem_post(&turns[0]);
	else
		await_turn();
	return time;
}

static void call_directly(const struct trial *trial)
{
	require(collcomm_allreduce(trial->send, trial->recv, 2, COLLCOMM_FLOAT32, COLLCOMM_SUM,
				   comm, NULL));
}

static double time_loop(struct trial *trial, bool calling)
{
	int variant = trial->contender->variant;
	double start = start_together(), time = 0;

	if (!variant) {
		for (long i = 0; i < trial->calls; i++)
			call_directly(trial);
		return time_since(start) / trial->calls;
	}
	for (int batch = 0; batch < BATCHES; batch++)
		time += run_batch(&lanes[!!(variant & SHARED)], variant & PUT);
	MPI_Bcast(&time, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	return time / BATCHES / BATCH;
}

/* The batches check themselves. */
static void check(struct trial *trial)
{
	usleep(SETTLE_US);
	write_words(trial->send, trial->bytes, 4, word_of(COLLCOMM_FLOAT32, rank + 1));
	memset(trial->recv, 0, trial->bytes);
	call_directly(trial);
	require_right(words_differ(trial->recv, trial->bytes, 4, word_of(COLLCOMM_FLOAT32, 3)));
}

static bool prepare(struct trial *trial)
{
	return trial->bytes == 2 * sizeof(float);
}

const struct suite queue_suite = {
	.name = "queue",
	.contenders = contenders,
	.open = open_lanes,
	.close = close_lanes,
	.prepare = prepare,
	.check = check,
	.time_loop = time_loop,
};
