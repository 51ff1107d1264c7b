// SPDX-License-Identifier: GPL-2.0
/* What communicators cost, and when they become ours. */
#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

#include "cases.h"

/* As the manual gives them. */
#define MAX_STARTED 64
#define DESCRIPTORS_EACH 3

#define THREADS 3

struct usage {
	long descriptors, mappings, heap;
};

static struct usage measure(void)
{
	struct usage usage = { .heap = mallinfo2().uordblks };
	FILE *maps = fopen("/proc/self/maps", "r");
	DIR *descriptors = opendir("/proc/self/fd");
	char line[1024];

	CHECK(maps && descriptors);
	while (readdir(descriptors))
		usage.descriptors++;
	while (fgets(line, sizeof(line), maps))
		usage.mappings += !!strstr(line, "memfd:collcomm");
	closedir(descriptors);
	fclose(maps);
	return usage;
}

static void sum_often(MPI_Comm comm, int calls)
{
	while (calls--)
		sum_ranks(comm);
}

void first_calls(void)
{
	MPI_Comm half;

	sum_ranks(MPI_COMM_WORLD);
	COUNTED(1, 0);
	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
	sum_ranks(half);
	MPI_Barrier(half);
	COUNTED(2, 0);
	MPI_Comm_free(&half);
}

/* The adapter was built for another MPI, whose handles have another width. */
void other_mpi(void)
{
	int all[MAX_RANKS];
	MPI_Comm copy;

	MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	sum_ranks(copy);
	MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, copy);
	CHECK(all[nranks - 1] == nranks - 1);
	MPI_Comm_free(&copy);
	COUNTED(0, 2);
}

/* The last rank has a bad setting for one start. */
void no_start(void)
{
	struct usage before = measure();
	MPI_Comm copy;

	MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	if (rank == nranks - 1)
		setenv("COLLCOMM_ISA", "abacus", 1);
	sum_ranks(copy);
	unsetenv("COLLCOMM_ISA");
	sum_ranks(copy);
	COUNTED(0, 2);
	CHECK(measure().mappings == before.mappings);
	MPI_Comm_free(&copy);
}

static int sum_at_deletion(MPI_Comm comm, int key, void *value, void *calls)
{
	sum_ranks(comm == MPI_COMM_SELF ? MPI_COMM_WORLD : comm);
	++*(int *)calls;
	return MPI_SUCCESS;
}

/* Ranks set theirs before or after the adapter's, so their callbacks run in different orders. */
void attribute_callbacks(void)
{
	static int calls;
	MPI_Comm comm;
	int key;

	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_at_deletion, &key, &calls);
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	if (rank)
		MPI_Comm_set_attr(comm, key, NULL);
	sum_ranks(comm);
	if (!rank)
		MPI_Comm_set_attr(comm, key, NULL);
	MPI_Comm_free(&comm);
	CHECK(calls == 1);
	COUNTED(1, 1);

	/* This is likely to get the same handle, for other ranks. */
	MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &comm);
	sum_ranks(comm);
	COUNTED(1, 0);
	MPI_Comm_free(&comm);
	/* It is called in MPI_Finalize(). */
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

/* MPICH runs rank 0's callback only when its receive completes, and the others' at once. */
void late_callbacks(void)
{
	int calls = 0, key, token = 0;
	MPI_Request request;
	MPI_Comm comm;

	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_at_deletion, &key, &calls);
	for (int used = 0; used < 2; used++) {
		MPI_Comm_dup(MPI_COMM_WORLD, &comm);
		MPI_Comm_set_attr(comm, key, NULL);
		if (used)
			sum_ranks(comm);
		if (rank == 1)
			MPI_Send(&token, 1, MPI_INT, 0, 0, comm);
		MPI_Irecv(&token, 1, MPI_INT, rank ? MPI_PROC_NULL : 1, 0, comm, &request);
		MPI_Comm_free(&comm);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		CHECK(calls == used + 1);
		COUNTED(used, 1);
	}
	MPI_Comm_free_keyval(&key);
}

/* Only the last rank is short of them. */
void few_descriptors(void)
{
	struct rlimit old, low;
	MPI_Comm comms[CREDITS];
	long taken, passed;

	CHECK(!getrlimit(RLIMIT_NOFILE, &old));
	low = (struct rlimit){ 2 * (measure().descriptors + 8), old.rlim_max };
	CHECK(rank < nranks - 1 || !setrlimit(RLIMIT_NOFILE, &low));
	for (int i = 0; i < CREDITS; i++) {
		MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
		sum_ranks(comms[i]);
	}
	read_counts(&taken, &passed);
	CHECK(taken && passed);
	CHECK(rank < nranks - 1 ||
	      measure().descriptors <= (long)low.rlim_cur / 2 + DESCRIPTORS_EACH);
	for (int i = 0; i < CREDITS; i++)
		MPI_Comm_free(&comms[i]);
	CHECK(!setrlimit(RLIMIT_NOFILE, &old));
}

static void use_once(int count)
{
	MPI_Comm comm;

	while (count--) {
		MPI_Comm_dup(MPI_COMM_WORLD, &comm);
		sum_ranks(comm);
		MPI_Comm_free(&comm);
	}
}

/* It uses up the process's credit. */
void made_and_freed(void)
{
	struct usage before, after;
	long taken, passed;
	MPI_Comm comm;

	/* Rank 0 runs out first, and the others must follow it. */
	MPI_Comm_split(MPI_COMM_WORLD, rank ? MPI_UNDEFINED : 0, 0, &comm);
	if (!rank) {
		sum_ranks(comm);
		MPI_Comm_free(&comm);
	}
	COUNTED(!rank, 0);
	before = measure();
	use_once(100);
	read_counts(&taken, &passed);
	CHECK(taken > 0 && taken < CREDITS && taken + passed == 100);
	before.heap = measure().heap;
	use_once(3000);
	COUNTED(0, 3000);

	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	sum_often(comm, WORTHWHILE_CALLS + 10);
	COUNTED(10, WORTHWHILE_CALLS);
	MPI_Comm_free(&comm);
	after = measure();
	CHECK(after.descriptors == before.descriptors && after.mappings == before.mappings);
	CHECK(after.heap < before.heap + (64 << 10));
}

void kept_alive(void)
{
	/* MPICH has 2048 in all. */
	static MPI_Comm comms[2000];
	struct usage before = measure(), after;
	MPI_Comm *last = &comms[MAX_STARTED];
	long taken, passed;

	for (size_t i = 0; i < ARRAY_SIZE(comms); i++) {
		MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
		sum_often(comms[i], i <= MAX_STARTED ? WORTHWHILE_CALLS + 1 : 1);
	}
	read_counts(&taken, &passed);
	for (size_t i = 0; i < ARRAY_SIZE(comms); i++)
		sum_ranks(comms[i]);
	COUNTED(MAX_STARTED, ARRAY_SIZE(comms) - MAX_STARTED);
	after = measure();
	CHECK(after.mappings > before.mappings);
	CHECK(after.descriptors <= before.descriptors + (long)MAX_STARTED * DESCRIPTORS_EACH);

	/* One that found no room tries again after twice the calls. */
	MPI_Comm_free(&comms[0]);
	sum_often(*last, WORTHWHILE_CALLS);
	COUNTED(2, WORTHWHILE_CALLS - 2);
	for (size_t i = 1; i < ARRAY_SIZE(comms); i++)
		MPI_Comm_free(&comms[i]);
	after = measure();
	CHECK(after.descriptors == before.descriptors && after.mappings == before.mappings);
}

static void *work(void *arg)
{
	MPI_Comm *parent = arg, comm;

	for (int round = 0; round < 2; round++) {
		MPI_Comm_dup(*parent, &comm);
		for (int i = 0; i < 25; i++) {
			sum_ranks(comm);
			sum_ranks(*parent);
		}
		MPI_Comm_free(&comm);
	}
	return NULL;
}

/* As a launch's first case, its threads also race to start the adapter. */
void threads(void)
{
	MPI_Comm parents[THREADS];
	pthread_t workers[THREADS];
	int level;

	MPI_Query_thread(&level);
	CHECK(level == MPI_THREAD_MULTIPLE);
	for (int i = 0; i < THREADS; i++)
		MPI_Comm_split(MPI_COMM_WORLD, i == 2 ? rank : 0, i ? -rank : rank, &parents[i]);
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&workers[i], NULL, work, &parents[i]));
	for (int i = 0; i < THREADS; i++) {
		pthread_join(workers[i], NULL);
		MPI_Comm_free(&parents[i]);
	}
	COUNTED(THREADS * 100L, 0);
}
