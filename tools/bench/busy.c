// SPDX-License-Identifier: MIT
/*
 * A small AllReduce on CPUs that other processes keep busy. Its rivals are a bare exchange that
 * only spins and one that only sleeps. Before each call, one rank in turn works for the trial's
 * size in nanoseconds, so that the other has to wait.
 */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "versus_mpi.h"

/* Many time slices. */
#define LOOP_NS 100e6

enum {
	SPINNING = 1,
	SLEEPING,
};

static const struct contender contenders[] = {
	{ "spinning", .untouched = true, .variant = SPINNING },
	{ "sleeping", .untouched = true, .variant = SLEEPING },
	{ "ordinary", .untouched = true },
	{},
};

struct mailbox {
	_Alignas(2 * LINE) uint32_t stamp;
	uint32_t awaited;
	uint32_t values[2][2]; /* by the stamp's lowest bit */
};

static struct mailbox *mailboxes;
static MPI_Win window;

static void open_mailboxes(size_t room)
{
	MPI_Aint size;
	char *base;
	int unit;

	MPI_Win_allocate_shared(rank ? 0 : 3 * sizeof(*mailboxes), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
				&base, &window);
	MPI_Win_shared_query(window, 0, &size, &unit, &base);
	mailboxes = (struct mailbox *)(base + -(uintptr_t)base % sizeof(*mailboxes));
	mailboxes[rank] = (struct mailbox){};
	MPI_Barrier(MPI_COMM_WORLD);
}

static void close_mailboxes(void)
{
	MPI_Win_free(&window);
}

static void exchange(uint32_t values[2], bool sleeps)
{
	struct mailbox *mine = &mailboxes[rank], *theirs = &mailboxes[!rank];
	uint32_t stamp = mine->stamp + 1;

	for (int i = 0; i < 2; i++)
		mine->values[stamp & 1][i] = values[i];
	__atomic_store_n(&mine->stamp, stamp, __ATOMIC_SEQ_CST);
	if (sleeps && __atomic_exchange_n(&mine->awaited, 0, __ATOMIC_SEQ_CST))
		syscall(SYS_futex, &mine->stamp, FUTEX_WAKE, 1);
	while (__atomic_load_n(&theirs->stamp, __ATOMIC_SEQ_CST) == stamp - 1) {
		if (!sleeps)
			continue;
		__atomic_store_n(&theirs->awaited, 1, __ATOMIC_SEQ_CST);
		syscall(SYS_futex, &theirs->stamp, FUTEX_WAIT, stamp - 1, NULL);
	}
	for (int i = 0; i < 2; i++)
		values[i] += theirs->values[stamp & 1][i];
}

/* Returns whether either rank wants to stop. */
static bool call(const struct trial *trial, uint32_t number, bool stop)
{
	uint32_t values[2] = { number + rank, stop };

	if (trial->contender->variant)
		exchange(values, trial->contender->variant == SLEEPING);
	else
		require(collcomm_allreduce(values, values, 2, COLLCOMM_UINT32, COLLCOMM_SUM, comm,
					   NULL));
	require_right(values[0] != 2 * number + 1);
	return values[1];
}

static void check(struct trial *trial)
{
	call(trial, 7, false);
}

/* It runs for a fixed time, since a few calls say nothing about how long many will take. */
static double time_loop(struct trial *trial, bool calling)
{
	double start = start_together(), time;
	uint32_t calls = 0;

	do {
		double work_ends = now() + (calls % 2 == (uint32_t)rank ? trial->bytes : 0);

		do
			time = now();
		while (time < work_ends);
	} while (!call(trial, calls++, time - start > LOOP_NS));
	return time_since(start) / calls;
}

static bool prepare(struct trial *trial)
{
	return true;
}

const struct suite busy_suite = {
	.name = "busy",
	.contenders = contenders,
	.open = open_mailboxes,
	.close = close_mailboxes,
	.prepare = prepare,
	.check = check,
	.time_loop = time_loop,
};
