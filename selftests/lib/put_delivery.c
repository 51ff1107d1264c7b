// SPDX-License-Identifier: GPL-2.0
/* When a put is known to have landed, and what follows one that is dropped. */
#include <sys/mman.h>

#include "support/harness.h"
#include "support/one_sided.h"
#include "support/threads.h"
#include "support/transfers.h"

#define BYTES (EMULATED ? 64 * CC_KIB : CC_MIB)

enum variation {
	ALLOCATED = 1 << 0,
	QUEUED = 1 << 1,
	GROUPED = 1 << 2,
	VARIATIONS = 1 << 3,
};

/* What follows the collectives of enum transfer_kind. */
enum {
	BY_BARRIER = COLLECTIVES,
	BY_ALLREDUCE,
	BY_OTHER_COMMUNICATOR,
	WAYS_TO_MEET
};

/* Ranks on one host, on one host with relayed puts, and on several. */
static bool run_everywhere(struct job job)
{
	bool passed;

	job.hosts = job.nranks;
	passed = run_ranks(job);
	job.hosts = 1;
	passed &= run_ranks(job);
	set_variable("COLLCOMM_CROSS_MEMORY", 0);
	passed &= job.arg & ALLOCATED || run_ranks(job);
	unsetenv("COLLCOMM_CROSS_MEMORY");
	return passed;
}

static void put_meet_read(struct rank *rank, struct area area, struct collcomm_comm *other, int way)
{
	struct collcomm_stream *stream = rank->arg & QUEUED ? new_stream() : NULL;
	struct transfer transfer = { way, .count = 1, .root = way % rank->nranks };
	int next = (rank->rank + 1) % rank->nranks;
	char *source = malloc(BYTES);
	int64_t one = 1;

	fill_bytes(source, BYTES, mix(way, next));
	if (way < COLLECTIVES)
		prepare_transfer(rank->comm, &transfer);
	if (rank->arg & GROUPED)
		CHECK_OK(collcomm_group_start());
	for (size_t half = 0; half < 2; half++)
		CHECK_OK(PUT(rank->comm, source + half * BYTES / 2, BYTES / 2, next, area.window,
			     half * BYTES / 2, .ctx = half, .stream = stream));
	if (way < COLLECTIVES)
		CHECK_OK(launch_transfer(rank->comm, &transfer, stream));
	else if (way == BY_ALLREDUCE)
		CHECK_OK(add_up(&one, rank->comm, stream));
	else
		CHECK_OK(collcomm_barrier(way == BY_BARRIER ? rank->comm : other, stream));
	if (rank->arg & GROUPED)
		CHECK_OK(collcomm_group_end());
	if (stream)
		CHECK_OK(finish_stream(stream));
	CHECK(area.memory[BYTES - 1] && has_bytes(area.memory, BYTES, mix(way, rank->rank)));
	memset(area.memory, 0, BYTES);
	if (way < COLLECTIVES)
		release_transfer(&transfer);
	free(source);
	meet_all(rank);
}

static void every_way_to_meet(struct rank *rank)
{
	struct area area = open_area(rank->comm, BYTES, rank->arg & ALLOCATED);
	struct collcomm_comm *other = duplicate(rank->comm);

	for (int way = 0; way < WAYS_TO_MEET; way++)
		if (way != BY_OTHER_COMMUNICATOR || !(rank->arg & GROUPED))
			put_meet_read(rank, area, other, way);
	CHECK_OK(collcomm_destroy(other));
	close_area(rank->comm, area);
}

TEST(earlier_puts_have_landed_when_any_collective_completes)
{
	for (int variation = 0; variation < VARIATIONS; variation += SCALED_DOWN ? 3 : 1)
		ASSERT_TRUE(run_everywhere((struct job){ every_way_to_meet, 3, .arg = variation }));
}

/* The put is held up by one to the same context, which waits on another stream. */
static void put_is_held_up(struct rank *rank)
{
	struct area area = open_area(rank->comm, 16, rank->arg & ALLOCATED);
	struct collcomm_stream *gated = new_stream(), *stream = new_stream();

	if (rank->rank) {
		CHECK_OK(collcomm_barrier(rank->comm, NULL));
		CHECK_OK(strcmp(area.memory + 8, "second"));
	} else {
		close_gate(rank->comm, gated);
		CHECK_OK(PUT(rank->comm, "first", 6, 1, area.window, .stream = gated));
		CHECK_OK(collcomm_group_start());
		CHECK_OK(PUT(rank->comm, "second", 7, 1, area.window, 8, .stream = stream));
		CHECK_OK(collcomm_barrier(rank->comm, stream));
		CHECK_OK(collcomm_group_end());
		check_held_up(stream);
		open_gate(rank->comm);
	}
	CHECK_OK(finish_stream(gated));
	CHECK_OK(finish_stream(stream));
	close_area(rank->comm, area);
}

TEST(a_collective_waits_for_the_puts_before_it_in_its_group)
{
	ASSERT_TRUE(run_everywhere((struct job){ put_is_held_up, 2, .arg = ALLOCATED }));
}

/* Both the source and the destination get new pages, unless they are shared memory. */
static void pages_are_discarded(struct rank *rank)
{
	struct area area = open_area(rank->comm, BYTES, rank->arg & ALLOCATED);

	for (int round = 0; round < 2; round++) {
		if (rank->rank) {
			CHECK_OK(await_signal(rank->comm, 0, 0, NULL));
			CHECK(has_bytes(area.memory, BYTES, round));
		} else {
			fill_bytes(area.memory, BYTES, round);
			CHECK_OK(PUT_SIGNAL(rank->comm, area.memory, BYTES, 1, area.window));
		}
		CHECK_OK(madvise(area.memory, BYTES, MADV_DONTNEED));
		CHECK_OK(collcomm_barrier(rank->comm, NULL));
	}
	close_area(rank->comm, area);
}

TEST(a_put_uses_the_pages_that_its_ranks_have_now)
{
	ASSERT_TRUE(run_everywhere((struct job){ pages_are_discarded, 2, .arg = 0 }));
	ASSERT_TRUE(run_everywhere((struct job){ pages_are_discarded, 2, .arg = ALLOCATED }));
}

#define BY_COLLECTIVE VARIATIONS

static void put_is_dropped(struct rank *rank)
{
	struct area area = open_area(rank->comm, BYTES, rank->arg & ALLOCATED);
	struct collcomm_stream *stream = rank->arg & QUEUED ? new_stream() : NULL;
	int err;

	if (rank->rank)
		CHECK_OK(collcomm_window_deregister(rank->comm, area.window));
	meet_all(rank);
	if (rank->rank) {
		err = rank->arg & BY_COLLECTIVE ? collcomm_barrier(rank->comm, NULL) :
						  await_signal(rank->comm, 0, 0, NULL);
	} else {
		err = PUT(rank->comm, "dropped", 8, 1, area.window, .stream = stream);
		/* A careless program goes on. */
		send_signal(rank->comm, 1, 0, stream);
		collcomm_barrier(rank->comm, stream);
	}
	if (stream)
		err = finish_stream(stream) ?: err;
	/* RDMA reports an access error of its own. */
	if (strcmp(stats_of(rank->comm).network, "verbs") != 0) {
		CHECK_EQ(-ECONNRESET, err);
		CHECK_SAYS("rank 0 put into a window after rank 1 had deregistered it");
	}
	CHECK(err);
	meet_all(rank);
	CHECK(is_zero(area.memory, BYTES));
}

TEST(no_signal_and_no_collective_follows_a_dropped_put)
{
	struct job job = { put_is_dropped, .nranks = 2 };

	for (job.arg = 0; job.arg < 2L * VARIATIONS; job.arg++)
		if (!(job.arg & GROUPED))
			ASSERT_TRUE(run_everywhere(job));
}

TEST_HARNESS_MAIN
