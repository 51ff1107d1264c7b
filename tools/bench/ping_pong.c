// SPDX-License-Identifier: MIT
/*
 * Ping-pong: put-and-signal, against MPI's send and receive, and its put, flush and flag. A rank
 * reads what has come before it writes its answer. A time is half of a round trip.
 */
#include <string.h>

#include "versus_mpi.h"

/* Some MPIs land a put only while its target calls them. The others must not pay for that. */
#define POLLS_BEFORE_PROGRESS 4096

static const struct contender contenders[] = {
	{ "mpi", .mpi = true },
	{ "mpi-put", .mpi = true, .window = true },
	{ "window", .window = true },
	{ "mpi-untouched", .mpi = true, .untouched = true },
	{ "mpi-put-untouched", .mpi = true, .window = true, .untouched = true },
	{ "window-untouched", .window = true, .untouched = true },
	{},
};

/* MPI's window holds the two buffers and then the flag, each at the start of a page. */
static struct {
	MPI_Win window;
	char *memory;
	MPI_Aint peer_start;
	uint64_t sent;
	uint64_t received;
} rma;

static void open_window(size_t room)
{
	MPI_Aint start;

	MPI_Win_allocate(2 * room + 2 * PAGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &rma.memory,
			 &rma.window);
	start = -(uintptr_t)rma.memory % PAGE;
	rma.memory += start;
	rma.sent = 0;
	rma.received = 0;
	MPI_Win_lock_all(MPI_MODE_NOCHECK, rma.window);
	memset(rma.memory, 0, 2 * room + PAGE);
	MPI_Win_sync(rma.window);
	MPI_Sendrecv(&start, 1, MPI_AINT, !rank, 0, &rma.peer_start, 1, MPI_AINT, !rank, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void close_window(void)
{
	MPI_Win_unlock_all(rma.window);
	MPI_Win_free(&rma.window);
}

static void put_and_flag(const struct trial *trial)
{
	MPI_Put(trial->send, trial->count, MPI_FLOAT, !rank, rma.peer_start + trial->room,
		trial->count, MPI_FLOAT, rma.window);
	MPI_Win_flush(!rank, rma.window);
	rma.sent++;
	MPI_Put(&rma.sent, 1, MPI_UINT64_T, !rank, rma.peer_start + 2 * trial->room, 1,
		MPI_UINT64_T, rma.window);
	MPI_Win_flush(!rank, rma.window);
}

/* The acquire does the work of MPI_Win_sync() on one host, for less. */
static void await_flag(const struct trial *trial)
{
	const uint64_t *flag = (uint64_t *)(rma.memory + 2 * trial->room);
	int unused;

	rma.received++;
	for (unsigned int polls = 1; __atomic_load_n(flag, __ATOMIC_ACQUIRE) != rma.received;
	     polls++)
		if (polls % POLLS_BEFORE_PROGRESS == 0)
			MPI_Iprobe(!rank, 0, MPI_COMM_WORLD, &unused, MPI_STATUS_IGNORE);
}

static void transmit(const struct trial *trial)
{
	if (!trial->contender->mpi)
		require(collcomm_put_signal(trial->send, trial->count, COLLCOMM_FLOAT32, !rank,
					    trial->window, trial->room, 0, 0, 0, comm, NULL));
	else if (trial->contender->window)
		put_and_flag(trial);
	else
		MPI_Send(trial->send, trial->count, MPI_FLOAT, !rank, 0, MPI_COMM_WORLD);
}

static void receive(const struct trial *trial)
{
	const struct collcomm_wait wait = { .count = 1, .peer = !rank };

	if (!trial->contender->mpi)
		require(collcomm_wait_signal(1, &wait, comm, NULL));
	else if (trial->contender->window)
		await_flag(trial);
	else
		MPI_Recv(trial->recv, trial->count, MPI_FLOAT, !rank, 0, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
}

/* Returns whether what came is wrong. */
static inline bool round_trip(const struct trial *trial, int value, size_t touched, size_t stride,
			      bool calling)
{
	bool wrong = false;

	for (int sender = 0; sender < 2; sender++) {
		if (rank == sender) {
			write_words(trial->send, touched, stride, trial->inputs[value]);
			if (calling)
				transmit(trial);
		} else {
			if (calling)
				receive(trial);
			wrong = words_differ(trial->recv, touched, stride, trial->results[value]);
		}
	}
	return wrong;
}

static double time_loop(struct trial *trial, bool calling)
{
	size_t touched = trial->contender->untouched ? 0 : trial->bytes;
	long trips = (trial->calls + 1) / 2;
	double start = start_together(), time;
	bool wrong = false;

	/* With calls the ranks take turns, so without them only one works, on one direction. */
	for (long i = 0; (calling || !rank) && i < trips; i++)
		wrong |= round_trip(trial, i % VALUES, touched, LINE, calling);
	time = time_since(start);
	require_right(calling && wrong);
	return time / trips / (calling ? 2 : 1);
}

static void check(struct trial *trial)
{
	memset(trial->recv, 0, trial->bytes);
	MPI_Barrier(MPI_COMM_WORLD);
	require_right(round_trip(trial, 1, trial->bytes, 4, true));
}

static bool prepare(struct trial *trial)
{
	if (trial->contender->mpi && trial->contender->window) {
		trial->send = rma.memory;
		trial->recv = rma.memory + trial->room;
	}
	trial->count = trial->bytes / sizeof(float);
	for (int i = 0; i < VALUES; i++) {
		trial->inputs[i] = 1 + i + VALUES * rank;
		trial->results[i] = 1 + i + VALUES * !rank;
	}
	return true;
}

const struct suite ping_pong_suite = {
	.name = "ping-pong",
	.contenders = contenders,
	.open = open_window,
	.close = close_window,
	.prepare = prepare,
	.check = check,
	.time_loop = time_loop,
};
