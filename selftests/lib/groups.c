// SPDX-License-Identifier: GPL-2.0
/* Groups: what they record, what goes side by side, and what keeps its order. */
#include <pthread.h>

#include "support/harness.h"
#include "support/one_sided.h"
#include "support/threads.h"
#include "support/transfers.h"

#define MAX_DEPTH 1024
#define MAX_OPERATIONS 65536
/* Far more than can be sent before its receive starts. */
#define LONG_MESSAGE (SCALED_DOWN ? CC_MIB : 3 * CC_MIB)
#define DRIVEN 3

RANKS_FIXTURE(ranks);

/* Each of these tests runs with no stream, and then with one. */
#define ASSERT_BOTH_WAYS(body, nranks)                                      \
	do {                                                                \
		ASSERT_RANKS(body, nranks, variant->threads, .arg = false); \
		ASSERT_RANKS(body, nranks, variant->threads, .arg = true);  \
	} while (0)

static struct collcomm_stream *stream_if_wanted(const struct rank *rank)
{
	return rank->arg ? new_stream() : NULL;
}

static int end_and_wait(struct collcomm_stream *stream)
{
	int err = collcomm_group_end();

	return !err && stream ? collcomm_stream_synchronize(stream) : err;
}

static void nest(struct rank *rank)
{
	struct collcomm_stream *stream = stream_if_wanted(rank);
	struct area area = open_area(rank->comm, MAX_DEPTH, true);
	char from[MAX_DEPTH] = {};

	CHECK_EQ(-EINVAL, collcomm_group_end());
	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		CHECK_OK(collcomm_group_start());
		CHECK_OK(PUT_SIGNAL(rank->comm, from + depth, 1, !rank->rank, area.window, depth,
				    .stream = stream));
	}
	CHECK_EQ(-EINVAL, collcomm_group_start());
	CHECK_SAYS("1024");
	CHECK_OK(WAIT(rank->comm, stream, MAX_DEPTH, !rank->rank));
	for (int depth = 1; depth < MAX_DEPTH; depth++)
		CHECK_OK(collcomm_group_end());
	meet_all(rank);
	CHECK(is_zero(area.memory, area.size));
	CHECK(!stream || !collcomm_stream_query(stream));
	fill_bytes(from, sizeof(from), rank->rank);
	meet_all(rank);
	CHECK_OK(end_and_wait(stream));
	CHECK(has_bytes(area.memory, area.size, !rank->rank));
	CHECK_EQ(-EINVAL, collcomm_group_end());
	CHECK_OK(collcomm_group_start() ?: collcomm_group_end());
	CHECK_OK(collcomm_stream_destroy(stream));
	close_area(rank->comm, area);
}

TEST_F(ranks, groups_nest_and_only_the_outermost_end_launches)
{
	ASSERT_BOTH_WAYS(nest, 2);
}

static void fill_group(struct rank *rank)
{
	struct collcomm_stream *stream = stream_if_wanted(rank);

	CHECK_OK(collcomm_group_start());
	for (int i = 0; i < MAX_OPERATIONS; i++)
		CHECK_OK(collcomm_signal(0, 0, i % 2, 0, rank->comm, stream));
	CHECK_EQ(-EINVAL, send_signal(rank->comm, 0, 0, stream));
	CHECK_EQ(-EINVAL, collcomm_barrier(rank->comm, stream));
	CHECK_EQ(-EINVAL, collcomm_group_end());
	CHECK_SAYS("65536");
	stream = stream ?: new_stream();
	CHECK_OK(WAIT(rank->comm, NULL, MAX_OPERATIONS / 2, 0, 0, 1));
	CHECK_OK(WAIT(rank->comm, stream, MAX_OPERATIONS / 2 + 1, 0));
	check_held_up(stream);
	CHECK_OK(send_signal(rank->comm, 0, 0, NULL));
	CHECK_OK(finish_stream(stream));
}

TEST(a_group_holds_65536_operations)
{
	ASSERT_RANKS(fill_group, 1, .arg = false);
	ASSERT_RANKS(fill_group, 1, .arg = true);
}

static void never_called(int status, void *arg)
{
	FAIL("a refused callback ran");
}

static void *call_outside_group(void *arg)
{
	CHECK_EQ(-EINVAL, collcomm_group_end());
	CHECK_OK(send_signal(arg, collcomm_rank(arg), 0, NULL));
	CHECK_OK(await_signal(arg, collcomm_rank(arg), 0, NULL));
	return NULL;
}

static void refusals(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream(), *wanted = rank->arg ? stream : NULL;
	struct collcomm_comm *other = duplicate(rank->comm), *made;
	struct area area = open_area(rank->comm, 64, true);
	int64_t values[2] = { 1, 2 };
	pthread_t thread;

	/* These are not operations, so the group does not fail with them. */
	CHECK_OK(collcomm_group_start());
	CHECK_EQ(-EINVAL, collcomm_stream_synchronize(stream));
	CHECK_SAYS("group");
	CHECK_EQ(-EINVAL, collcomm_stream_callback(stream, never_called, NULL));
	CHECK_EQ(-EINVAL, collcomm_stream_destroy(stream));
	CHECK_EQ(-EINVAL, collcomm_window_deregister(rank->comm, area.window));
	CHECK_EQ(-EINVAL, collcomm_destroy(other));
	CHECK_EQ(-EINVAL, collcomm_init(&made, NULL));
	CHECK_EQ(-EINVAL, collcomm_init_all(&made, 1, NULL));
	CHECK_OK(pthread_create(&thread, NULL, call_outside_group, other));
	CHECK_OK(pthread_join(thread, NULL));
	CHECK_OK(collcomm_group_end());

	CHECK_OK(collcomm_group_start());
	CHECK_OK(add_up(&values[0], rank->comm, wanted));
	CHECK_OK(collcomm_group_start());
	CHECK_EQ(-EINVAL, PUT(rank->comm, "far", 3, 0, area.window, 62, .stream = wanted));
	CHECK_EQ(-EINVAL, add_up(NULL, rank->comm, wanted));
	CHECK_OK(collcomm_group_end());
	CHECK_OK(add_up(&values[1], rank->comm, wanted));
	CHECK_EQ(-EINVAL, collcomm_group_end());
	CHECK_SAYS("do not fit");
	CHECK_OK(finish_stream(stream));
	CHECK(values[0] == 2 && values[1] == 4 && is_zero(area.memory, area.size));

	CHECK_OK(collcomm_group_start());
	CHECK_OK(collcomm_barrier(rank->comm, NULL));
	CHECK_OK(collcomm_group_end());
	close_area(rank->comm, area);
	CHECK_OK(collcomm_destroy(other));
}

TEST_F(ranks, the_end_reports_the_first_refused_operation_and_runs_the_rest)
{
	ASSERT_BOTH_WAYS(refusals, 2);
}

/* Rank 0 first records what the others can answer only after what it records last. */
static void overlap(struct rank *rank)
{
	struct collcomm_stream *stream = stream_if_wanted(rank);
	struct area area = open_area(rank->comm, 64, true);
	struct collcomm_comm *comm = rank->comm;
	int64_t sum = 1, word = rank->rank;

	if (rank->rank == 2) {
		CHECK_OK(WAIT(comm, NULL, 1, 0, 0, 2));
		CHECK_OK(strcmp(area.memory, "two"));
		CHECK_OK(send_signal(comm, 1, 0, NULL));
		CHECK_OK(add_up(&sum, comm, NULL));
	} else if (rank->rank == 1) {
		CHECK_OK(await_signal(comm, 2, 0, NULL));
		CHECK_OK(WAIT(comm, NULL, 1, 0, 0, 1));
		CHECK_OK(collcomm_send(&word, 1, COLLCOMM_INT64, 0, comm, NULL));
		CHECK_OK(add_up(&sum, comm, NULL));
		CHECK_OK(send_signal(comm, 0, 0, NULL));
	} else {
		CHECK_OK(collcomm_group_start());
		CHECK_OK(await_signal(comm, 1, 0, stream));
		CHECK_OK(add_up(&sum, comm, stream));
		CHECK_OK(collcomm_recv(&word, 1, COLLCOMM_INT64, 1, comm, stream));
		CHECK_OK(collcomm_signal(1, 0, 1, 0, comm, stream));
		CHECK_OK(PUT_SIGNAL(comm, "two", 4, 2, area.window, .ctx = 2, .stream = stream));
		CHECK_OK(end_and_wait(stream));
		CHECK_EQ(1, word);
	}
	CHECK_EQ(3, sum);
	CHECK_OK(collcomm_stream_destroy(stream));
	close_area(comm, area);
}

TEST_F(ranks, work_of_different_kinds_peers_and_contexts_advances_side_by_side)
{
	ASSERT_BOTH_WAYS(overlap, 3);
}

static void forward(struct rank *rank)
{
	struct collcomm_stream *stream = stream_if_wanted(rank), *apart = new_stream();
	const struct collcomm_wait waits[] = { { 1, 0, 0, 3 }, { 1, 0, 0, 4 } };
	struct area area = open_area(rank->comm, 4096, true);
	struct collcomm_comm *comm = rank->comm;

	if (rank->rank == 1) {
		CHECK_OK(collcomm_group_start());
		CHECK_OK(collcomm_signal(0, 0, 3, 0, comm, stream));
		CHECK_OK(collcomm_wait_signal(2, waits, comm, stream));
		CHECK_OK(collcomm_signal(0, 0, 4, 0, comm, apart));
		CHECK_OK(PUT_SIGNAL(comm, area.memory, 4096, 2, area.window, 0, 4,
				    .stream = stream));
		CHECK_OK(end_and_wait(stream));
	} else if (rank->rank == 2) {
		CHECK_OK(WAIT(comm, NULL, 1, 1, 0, 4));
	} else {
		/* A signal from before the wait is not held back, nor one from another stream. */
		CHECK_OK(WAIT(comm, NULL, 1, 1, 0, 3));
		CHECK_OK(WAIT(comm, NULL, 1, 1, 0, 4));
		CHECK_OK(collcomm_signal(1, 0, 4, 0, comm, NULL));
		cc_nap(5 * CC_MSEC);
		fill_bytes(area.memory, 4096, 1);
		CHECK_OK(PUT_SIGNAL(comm, area.memory, 4096, 1, area.window, 0, 3));
	}
	CHECK(has_bytes(area.memory, 4096, 1));
	CHECK_OK(finish_stream(apart) ?: collcomm_stream_destroy(stream));
	close_area(comm, area);
}

TEST_F(ranks, a_put_follows_an_earlier_wait_that_names_its_context)
{
	ASSERT_BOTH_WAYS(forward, 3);
}

static void crossing_messages(struct rank *rank)
{
	struct collcomm_stream *stream = stream_if_wanted(rank);
	const int count = 4 * rank->nranks;
	struct transfer *messages = calloc(count, sizeof(*messages));

	CHECK_OK(collcomm_group_start());
	for (int i = 0; i < count; i++) {
		int peer = i % rank->nranks, nth = i / rank->nranks % 2;
		bool sends = (i < count / 2) == (rank->rank < 2);
		uint64_t seed = sends ? mix(rank->rank, peer) : mix(peer, rank->rank);

		messages[i] =
			draw_transfer(sends ? SEND : RECV, nth ? 40 : LONG_MESSAGE, seed + nth);
		messages[i].root = peer;
		prepare_transfer(rank->comm, &messages[i]);
		CHECK_OK(launch_transfer(rank->comm, &messages[i], stream));
	}
	CHECK_OK(end_and_wait(stream));
	for (int i = 0; i < count; i++) {
		verify_transfer(&messages[i]);
		release_transfer(&messages[i]);
	}
	CHECK_OK(collcomm_stream_destroy(stream));
	free(messages);
}

TEST_F(ranks, sends_and_receives_cannot_deadlock_on_their_order)
{
	ASSERT_BOTH_WAYS(crossing_messages, 3);
}

static void crossing_communicators(struct rank *rank)
{
	struct collcomm_comm *comms[] = { rank->comm, duplicate(rank->comm) };
	struct collcomm_stream *stream = stream_if_wanted(rank);
	int64_t values[2] = { 1, 100 };

	for (int round = 0; round < 10; round++) {
		/* Rank 1 takes turns at being late, and at not using a group at all. */
		bool grouped = !rank->rank || round % 2;

		cc_nap(rank->rank && round % 3 ? 2 * CC_MSEC : 0);
		CHECK_OK(grouped ? collcomm_group_start() : 0);
		for (int i = 0; i < 4; i++)
			CHECK_OK(add_up(&values[i / 2 ^ rank->rank], comms[i / 2 ^ rank->rank],
					grouped && (i < 2 || round < 5) ? stream : NULL));
		CHECK_OK(grouped ? end_and_wait(stream) : 0);
		CHECK(values[0] == 4L << 2 * round && values[1] == 100 * values[0]);
	}
	CHECK_OK(collcomm_stream_destroy(stream) ?: collcomm_destroy(comms[1]));
}

TEST_F(ranks, a_group_may_mix_communicators_in_any_order)
{
	ASSERT_BOTH_WAYS(crossing_communicators, 2);
}

static void between_stream_work(struct rank *rank)
{
	struct collcomm_stream *gated = new_stream(), *free_running = new_stream();
	struct area area = open_area(rank->comm, 64, true);
	struct collcomm_comm *comm = rank->comm;

	close_gate(comm, gated);
	CHECK_OK(collcomm_group_start());
	CHECK_OK(PUT(comm, "a", 1, 0, area.window, 0, 1, .stream = gated));
	CHECK_OK(WAIT(comm, gated, 1, 0, 0, 2));
	CHECK_OK(PUT(comm, "b", 1, 0, area.window, 1, 3, .stream = free_running));
	CHECK_OK(PUT(comm, "c", 1, 0, area.window, 2, 4));
	CHECK_OK(collcomm_group_end());
	CHECK_EQ('c', area.memory[2]);
	CHECK_OK(PUT(comm, "d", 1, 0, area.window, 3, 5, .stream = gated));
	CHECK_OK(finish_stream(free_running));
	check_held_up(gated);
	CHECK_OK(memcmp(area.memory, "\0bc\0", 4));
	open_gate(comm);
	CHECK_OK(collcomm_signal(0, 0, 1, 0, comm, NULL));
	check_held_up(gated);
	CHECK_OK(memcmp(area.memory, "abc\0", 4));
	CHECK_OK(collcomm_signal(0, 0, 2, 0, comm, NULL));
	CHECK_OK(finish_stream(gated));
	CHECK_OK(memcmp(area.memory, "abcd", 4));
	close_area(comm, area);
}

TEST_F(ranks, a_group_is_one_step_of_each_of_its_streams)
{
	ASSERT_RANKS(between_stream_work, 1, .threads = variant->threads);
}

static void drive_collectives(struct collcomm_comm **comms, struct collcomm_stream *stream,
			      size_t bytes, const struct area *areas)
{
	struct transfer transfers[DRIVEN];

	for (int kind = 0; kind < COLLECTIVES; kind++) {
		CHECK_OK(collcomm_group_start());
		for (int i = 0; i < DRIVEN; i++) {
			transfers[i] = draw_transfer(kind, bytes, bytes + kind);
			transfers[i].root = kind % DRIVEN;
			transfers[i].memory = areas ? areas[i].memory : NULL;
			prepare_transfer(comms[i], &transfers[i]);
			CHECK_OK(launch_transfer(comms[i], &transfers[i], stream));
		}
		CHECK_OK(end_and_wait(stream));
		for (int i = 0; i < DRIVEN; i++) {
			verify_transfer(&transfers[i]);
			release_transfer(&transfers[i]);
		}
	}
}

static void drive_ring(struct collcomm_comm **comms, struct collcomm_stream *stream,
		       const struct area *areas)
{
	const size_t bytes = areas[0].size / 3;

	CHECK_OK(collcomm_group_start());
	for (int i = 0; i < DRIVEN; i++) {
		int next = (i + 1) % DRIVEN, previous = (i + DRIVEN - 1) % DRIVEN;
		char *memory = areas[i].memory;

		fill_bytes(memory, bytes, i);
		CHECK_OK(collcomm_send(memory, bytes, COLLCOMM_INT8, previous, comms[i], stream));
		CHECK_OK(collcomm_recv(memory + bytes, bytes, COLLCOMM_INT8, next, comms[i],
				       stream));
		CHECK_OK(PUT_SIGNAL(comms[i], memory, bytes, next, areas[i].window, 2 * bytes,
				    .stream = stream));
		CHECK_OK(await_signal(comms[i], previous, 0, stream));
	}
	CHECK_OK(end_and_wait(stream));
	for (int i = 0; i < DRIVEN; i++) {
		CHECK(has_bytes(areas[i].memory + bytes, bytes, (i + 1) % DRIVEN));
		CHECK(has_bytes(areas[i].memory + 2 * bytes, bytes, (i + DRIVEN - 1) % DRIVEN));
	}
}

static void drive_all(struct rank *rank)
{
	const size_t large = EMULATED ? 100 * CC_KIB : 600 * CC_KIB;
	struct collcomm_stream *stream = stream_if_wanted(rank);
	struct collcomm_comm *comms[DRIVEN], *parts[DRIVEN];
	struct area areas[DRIVEN];

	CHECK_OK(collcomm_init_all(comms, DRIVEN, &rank->config));
	drive_collectives(comms, stream, 24, NULL);
	CHECK_EQ(stream ? DRIVEN : 0, count_threads(PROXY));
	drive_collectives(comms, stream, 70000, NULL);

	CHECK_OK(collcomm_group_start());
	for (int i = 0; i < DRIVEN; i++) {
		areas[i] = (struct area){ .size = transfer_room(ALLTOALLV, large, DRIVEN) };
		areas[i].memory = map_zeros(areas[i].size);
		CHECK_OK(collcomm_window_register(comms[i], areas[i].memory, areas[i].size,
						  &areas[i].window, 0));
		CHECK_OK(collcomm_split(comms[i], 0, -i, &parts[DRIVEN - 1 - i], NULL));
	}
	CHECK_OK(collcomm_group_end());
	drive_collectives(comms, stream, large, areas);
	drive_ring(comms, stream, areas);
	drive_collectives(parts, stream, 100, NULL);
	for (int i = 0; i < DRIVEN; i++) {
		CHECK_EQ(i, collcomm_rank(parts[i]));
		close_area(comms[i], areas[i]);
		CHECK_OK(collcomm_destroy(comms[i]) ?: collcomm_destroy(parts[i]));
	}
	CHECK_OK(collcomm_stream_destroy(stream));
}

/* Here the threads are the proxies of a stream. */
TEST_F(ranks, one_thread_drives_all_ranks)
{
	ASSERT_RANKS(drive_all, 1, .arg = variant->threads, .no_init = true);
}

static void drive_into_failure(struct rank *rank)
{
	struct collcomm_stream *stream = stream_if_wanted(rank);
	struct collcomm_comm *comms[DRIVEN], *healthy[2];
	int64_t values[2] = { 1, 2 }, lost = 0;

	/* One rank does not come, and then one disagrees. */
	for (int callers = DRIVEN - 1; callers <= DRIVEN; callers++) {
		CHECK_OK(collcomm_init_all(comms, DRIVEN, &rank->config));
		CHECK_OK(collcomm_init_all(healthy, 2, &rank->config));
		CHECK_OK(collcomm_set_timeout(comms[0], callers < DRIVEN ? 20 : PATIENCE_MS));
		CHECK_OK(collcomm_group_start());
		for (int i = 0; i < callers; i++)
			CHECK_OK(i < 2 ? collcomm_barrier(comms[i], stream) :
					 add_up(&lost, comms[i], stream));
		for (int i = 0; i < 2; i++)
			CHECK_OK(add_up(&values[i], healthy[i], stream));
		CHECK_EQ(callers < DRIVEN ? -ETIMEDOUT : -EPROTO, end_and_wait(stream));
		CHECK_SAYS("rank 2");
		CHECK(values[0] == (callers < DRIVEN ? 3 : 6) && values[1] == values[0]);
		for (int i = 0; i < DRIVEN; i++)
			CHECK_OK(collcomm_destroy(comms[i]));
		CHECK_OK(collcomm_status(healthy[0]));
		CHECK_OK(collcomm_destroy(healthy[0]) ?: collcomm_destroy(healthy[1]));
		CHECK_OK(collcomm_stream_destroy(stream));
		stream = stream_if_wanted(rank);
	}
	CHECK_OK(collcomm_stream_destroy(stream));
}

TEST_F(ranks, one_communicators_failure_leaves_the_rest_of_a_group_to_complete)
{
	ASSERT_RANKS(drive_into_failure, 1, .arg = variant->threads, .no_init = true);
}

static void register_in_group(struct rank *rank)
{
	struct collcomm_comm *comms[] = { rank->comm, duplicate(rank->comm) };
	struct collcomm_stream *stream = stream_if_wanted(rank);
	struct collcomm_window *windows[4];
	char *memory[2] = { map_zeros(4096) };
	int64_t value = 1;

	CHECK_OK(collcomm_mem_alloc((void **)&memory[1], 4096));
	CHECK_OK(collcomm_group_start());
	CHECK_OK(add_up(&value, comms[0], stream));
	for (int step = 0; step < 4; step++) {
		int i = step ^ 2 * rank->rank;

		CHECK_OK(collcomm_window_register(comms[i / 2], memory[i % 2] + 100L * i, 100,
						  &windows[i], 0));
		CHECK(!windows[i]);
	}
	CHECK_OK(add_up(&value, comms[0], stream));
	/* Each keeps the timeout of its call. */
	CHECK_OK(collcomm_set_timeout(comms[0], 0));
	CHECK_OK(end_and_wait(stream));
	CHECK_OK(collcomm_set_timeout(comms[0], PATIENCE_MS));
	CHECK_EQ(4, value);
	for (int i = 0; i < 4; i++) {
		CHECK_OK(PUT_SIGNAL(comms[i / 2], &"abcd"[i], 1, !rank->rank, windows[i], 99));
		CHECK_OK(await_signal(comms[i / 2], !rank->rank, 0, NULL));
		CHECK_EQ('a' + i, memory[i % 2][100 * i + 99]);
	}
	CHECK_OK(collcomm_stream_destroy(stream) ?: collcomm_destroy(comms[1]));
}

TEST_F(ranks, windows_may_be_registered_in_a_group)
{
	ASSERT_BOTH_WAYS(register_in_group, 2);
}

static void peer_dies(struct rank *rank)
{
	struct collcomm_comm *other = duplicate(rank->comm);
	struct collcomm_stream *stream = stream_if_wanted(rank);
	int64_t word;

	meet_all(rank);
	if (rank->rank == 2)
		raise(SIGKILL);
	if (rank->rank) {
		await_flag(rank, 0);
	} else {
		CHECK_OK(collcomm_group_start());
		CHECK_OK(await_signal(rank->comm, 1, 0, stream));
		CHECK_OK(collcomm_recv(&word, 1, COLLCOMM_INT64, 2, rank->comm, stream));
		CHECK_OK(await_signal(other, 2, 0, stream));
		CHECK_EQ(-ECONNRESET, end_and_wait(stream));
		CHECK_SAYS("rank 2 died");
		raise_flag(rank, 0);
	}
	CHECK_OK(collcomm_stream_destroy(stream) ?: collcomm_destroy(other));
}

TEST(a_death_ends_a_group_that_also_waits_for_the_living)
{
	for (int queued = 0; queued < 2; queued++)
		ASSERT_RANKS(peer_dies, 3, .arg = queued, .killed = 1 << 2);
}

static void fork_in_group(struct rank *rank)
{
	struct area area = open_area(rank->comm, 64, true);
	pid_t child;
	int status;

	CHECK_OK(collcomm_group_start());
	CHECK_OK(PUT(rank->comm, "x", 1, 0, area.window));
	child = fork();
	if (!child) {
		CHECK_EQ(-EINVAL, collcomm_group_end());
		CHECK_SAYS("fork");
		_exit(collcomm_destroy(rank->comm));
	}
	CHECK_EQ(child, waitpid(child, &status, 0));
	CHECK(!status && !*area.memory);
	CHECK_OK(collcomm_group_end());
	CHECK_EQ('x', *area.memory);
}

TEST(a_forked_child_does_not_launch_its_parents_group)
{
	ASSERT_RANKS(fork_in_group, .nranks = 1);
}

TEST_HARNESS_MAIN
