// SPDX-License-Identifier: GPL-2.0
/* What an init and its splits share, and that none of them holds up another. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "support/calls.h"
#include "support/harness.h"
#include "support/one_sided.h"
#include "support/threads.h"

#include "setup/handle.h"
#include "channel/shm/bus.h"

#define PARTS 6

RANKS_FIXTURE(ranks);

static struct collcomm_comm *split(struct collcomm_comm *comm, int color)
{
	struct collcomm_comm *part;

	CHECK_OK(collcomm_split(comm, color, 0, &part, NULL));
	return part;
}

/* Round the ranks, with a message, and with a put into memory of either kind. */
static void pass_round(struct collcomm_comm *comm, size_t bytes, bool allocated, uint64_t seed)
{
	int me = collcomm_rank(comm), n = collcomm_size(comm);
	int next = (me + 1) % n, last = (me + n - 1) % n;
	struct area area = open_area(comm, bytes, allocated);
	char *mine = map_zeros(2 * bytes), *got = mine + bytes;

	fill_bytes(mine, bytes, seed + me);
	CHECK_OK(collcomm_group_start());
	CHECK_OK(collcomm_send(mine, bytes, COLLCOMM_INT8, next, comm, NULL));
	CHECK_OK(collcomm_recv(got, bytes, COLLCOMM_INT8, last, comm, NULL));
	CHECK_OK(collcomm_group_end());
	CHECK(has_bytes(got, bytes, seed + last));
	CHECK_OK(PUT_SIGNAL(comm, mine, bytes, next, area.window));
	CHECK_OK(await_signal(comm, last, 0, NULL));
	CHECK(has_bytes(area.memory, bytes, seed + last));
	close_area(comm, area);
	CHECK_OK(munmap(mine, 2 * bytes));
}

static void open_nothing(struct rank *rank)
{
	struct collcomm_comm *parts[PARTS];
	int descriptors, threads;

	pass_round(rank->comm, 100, true, 0);
	CHECK_OK(collcomm_destroy(split(rank->comm, 0)));
	meet_all(rank);
	descriptors = count_descriptors();
	threads = count_threads("");
	for (int i = 0; i < PARTS; i++)
		parts[i] = split(i ? parts[i - 1] : rank->comm, 0);
	CHECK_EQ(descriptors, count_descriptors());
	CHECK_EQ(threads, count_threads(""));
	for (int i = 0; i < PARTS; i++) {
		pass_round(parts[i], 100, true, i);
		CHECK_OK(collcomm_destroy(parts[i]));
	}
}

TEST(a_split_opens_no_descriptor_or_connection_and_starts_no_thread)
{
	for (int hosts = 1; hosts <= 2; hosts++)
		ASSERT_RANKS(open_nothing, 4, .hosts = hosts);
}

static size_t arena_resident(struct collcomm_comm *comm)
{
	struct stat file;

	CHECK_OK(fstat(comm->core.transport.segment->memory.fd, &file));
	return file.st_blocks * 512;
}

static void come_and_go(struct rank *rank)
{
	size_t before = 0;

	for (int round = 0; round < 40; round++) {
		struct collcomm_comm *part = split(rank->comm, round % 2 * (rank->rank % 2));

		pass_round(part, 200 * CC_KIB, true, round);
		CHECK_OK(try_sum(part, 200 * CC_KIB, round));
		CHECK_OK(collcomm_destroy(part));
		meet_all(rank);
		before = round == 1 ? arena_resident(rank->comm) : before;
		CHECK(round < 1 || arena_resident(rank->comm) <= before + 64 * CC_KIB);
		meet_all(rank);
	}
}

TEST_F(ranks, a_parts_memory_is_returned_and_used_again_under_a_limit_on_file_sizes)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 64 * CC_MIB, 64 * CC_MIB }));
	set_variable("COLLCOMM_WRAP_AFTER", 3);
	ASSERT_RANKS(come_and_go, 4, .threads = variant->threads, .hosts = 1);
}

static void fill_up(struct rank *rank)
{
	struct collcomm_comm *parts[64];
	int count = 0, err;

	while (!(err = collcomm_split(rank->comm, 0, 0, &parts[count], NULL)))
		CHECK(++count < (int)ARRAY_SIZE(parts));
	CHECK_EQ(-ENOMEM, err);
	CHECK_SAYS("ulimit -f");
	CHECK(count > 0);
	while (count--) {
		CHECK_OK(try_sum(parts[count], 1000, count));
		CHECK_OK(collcomm_destroy(parts[count]));
	}
}

TEST(a_full_arena_is_an_error_that_spares_the_other_parts)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 16 * CC_MIB, 16 * CC_MIB }));
	ASSERT_RANKS(fill_up, 2, .hosts = 1);
}

static void use_one_pair(struct rank *rank)
{
	struct collcomm_stats before = stats_of(rank->comm), after;

	if (rank->rank < 2)
		CHECK_OK(rank->rank ? await_signal(rank->comm, 0, 0, NULL) :
				      send_signal(rank->comm, 1, 0, NULL));
	CHECK_OK(try_sum(rank->comm, 8, 0));
	after = stats_of(rank->comm);
	CHECK_EQ(rank->rank <= 1, after.shared_bytes != before.shared_bytes);
	CHECK(after.shared_bytes < before.shared_bytes + 300 * CC_KIB);
}

TEST(only_pairs_that_talk_take_memory)
{
	ASSERT_RANKS(use_one_pair, 6, .hosts = 1);
}

struct worker {
	struct collcomm_comm *comm;
	int number;
	pthread_t thread;
};

static void *work(void *arg)
{
	struct worker *worker = arg;

	for (int round = 0; round < 6; round++)
		pass_round(worker->comm, 150000, round % 2, 100 * worker->number + 10 * round);
	return NULL;
}

static void side_by_side(struct rank *rank)
{
	struct worker workers[PARTS];

	for (int i = 0; i < PARTS; i++)
		workers[i] = (struct worker){ split(rank->comm, 0), .number = i };
	for (int i = 0; i < PARTS; i++)
		CHECK_OK(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	for (int i = 0; i < PARTS; i++)
		CHECK_OK(pthread_join(workers[i].thread, NULL));
	CHECK_EQ(!has_module(), count_threads(RELAY_WORKER));
	for (int i = 0; i < PARTS; i++)
		CHECK_OK(collcomm_destroy(workers[i].comm));
	EVENTUALLY(!count_threads(RELAY_WORKER));
}

TEST(parts_in_different_threads_share_the_bus_and_one_relay_worker)
{
	set_variable("COLLCOMM_CROSS_MEMORY", 0);
	ASSERT_RANKS(side_by_side, 3, .hosts = 1);
}

enum mishap {
	STALL,
	ABORT,
	DESTROY,
	DEATH,
	MISHAPS
};

/* Ranks 0 to 2 have queued work on @troubled that needs rank 3. Their other part goes on. */
static void suffer(struct rank *rank)
{
	static const int errors[] = { 0, -ECANCELED, -ECONNRESET, -ECONNRESET };
	struct collcomm_comm *troubled = split(rank->comm, 0);
	struct collcomm_comm *other = split(rank->comm, rank->rank == 3 && rank->arg == DEATH);
	struct collcomm_stream *stream = new_stream();
	char *message = map_zeros(4 * CC_MIB);
	int64_t sum = 1;

	if (rank->rank < 3) {
		CHECK_OK(collcomm_group_start());
		CHECK_OK(collcomm_send(message, 4 * CC_MIB, COLLCOMM_INT8, 3, troubled, stream));
		CHECK_OK(add_up(&sum, troubled, stream));
		CHECK_OK(collcomm_group_end());
	}
	meet_all(rank);
	if (rank->rank == 3 && rank->arg == DEATH)
		raise(SIGKILL);
	if (rank->rank == 3 && rank->arg == ABORT)
		CHECK_OK(collcomm_abort(troubled));
	if (rank->rank == 3 && rank->arg != STALL) {
		CHECK_OK(collcomm_destroy(troubled));
		troubled = NULL;
	}
	pass_round(other, CC_MIB, true, 0);
	CHECK_OK(collcomm_destroy(split(other, 0)));
	if (rank->rank == 3 && rank->arg == STALL) {
		for (int peer = 0; peer < 3; peer++)
			CHECK_OK(collcomm_recv(message, 4 * CC_MIB, COLLCOMM_INT8, peer, troubled,
					       NULL));
		CHECK_OK(add_up(&sum, troubled, NULL));
	}
	CHECK_EQ(rank->rank < 3 ? errors[rank->arg] : 0, finish_stream(stream));
	CHECK(rank->arg != STALL || sum == 4);
	CHECK_OK(collcomm_destroy(troubled));
	pass_round(other, CC_MIB, false, 10);
	CHECK_OK(try_sum(other, CC_MIB, 0));
	CHECK_OK(collcomm_destroy(other));
}

TEST(no_stall_abort_destroy_or_death_in_one_part_holds_up_another)
{
	for (int hosts = 1; hosts <= 2; hosts++)
		for (int mishap = 0; mishap < MISHAPS; mishap++)
			ASSERT_RANKS(suffer, 4, .arg = mishap, .hosts = hosts,
				     .killed = (mishap == DEATH) << 3);
}

/* As a rank would that was stopped in the middle of a registration. */
static void hold_the_bus(struct rank *rank)
{
	struct cc_bus_round round = { rank->comm->core.transport.segment, 12345, 2 };
	struct collcomm_comm *part = split(rank->comm, !rank->rank);

	if (!rank->rank) {
		cc_bus_acquire(&round, 0);
		CHECK_OK(cc_bus_send(&round, 0, STDOUT_FILENO));
	}
	meet_all(rank);
	if (rank->rank)
		pass_round(part, 5000, true, 0);
	meet_all(rank);
	/* And as it would on going on, in the middle of the others' rounds. */
	for (int turn = 0; !rank->rank && turn < 300; turn++) {
		cc_bus_send(&round, 1, STDOUT_FILENO);
		cc_bus_bundle(&round);
		cc_nap(200 * CC_USEC);
	}
	for (int turn = 0; rank->rank && turn < 20; turn++)
		pass_round(part, 5000, true, turn);
	CHECK_OK(collcomm_destroy(part));
}

TEST(a_rank_that_stops_while_it_has_the_bus_holds_up_no_other_part)
{
	ASSERT_RANKS(hold_the_bus, 4, .hosts = 1);
}

static void have_few_descriptors(struct rank *rank)
{
	/* One for its own part, and two to pass the others'. */
	struct rlimit few = { count_descriptors() + 3, 1024 };

	if (rank->rank == rank->arg)
		CHECK_OK(setrlimit(RLIMIT_NOFILE, &few));
	pass_round(rank->comm, 5000, true, 0);
	CHECK_EQ(5000, stats_of(rank->comm).stored_bytes);
}

TEST(a_window_of_many_ranks_needs_no_more_descriptors_than_one_of_two)
{
	for (int short_one = -1; short_one < 2; short_one++)
		ASSERT_RANKS(have_few_descriptors, SCALED_DOWN ? 6 : CC_BUS_BATCH + 3,
			     .arg = short_one, .hosts = 1);
}

TEST_HARNESS_MAIN
