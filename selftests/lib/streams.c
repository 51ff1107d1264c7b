// SPDX-License-Identifier: GPL-2.0
/* Streams, their callbacks, and the threads behind them. A wait for a signal holds a stream up. */
#include <pthread.h>

#include "support/harness.h"
#include "support/one_sided.h"
#include "support/sandbox.h"
#include "support/threads.h"
#include "support/transfers.h"

#define MAX_QUEUED 65536

RANKS_FIXTURE(ranks);

/* The inputs are written only once all is queued, so nothing may have read them early. */
static void queue_each_kind(struct rank *rank, size_t bytes, char *memory, size_t room)
{
	struct collcomm_stream *stream = new_stream();
	struct transfer transfers[RECV + 1];

	close_gate(rank->comm, stream);
	for (int i = 0; i <= RECV; i++) {
		int kind = i < COLLECTIVES || rank->rank ? i : SEND + RECV - i;
		struct transfer *transfer = &transfers[i];

		*transfer = draw_transfer(kind, bytes, bytes + min_size(kind, SEND));
		vary_transfer(transfer, mix(bytes + i, rank->rank));
		transfer->memory = memory ? memory + i * room : NULL;
		transfer->root =
			kind < COLLECTIVES ?
				kind % rank->nranks :
				(rank->rank + (kind == SEND ? 1 : rank->nranks - 1)) % rank->nranks;
		place_transfer(rank->comm, transfer);
		CHECK_OK(launch_transfer(rank->comm, transfer, stream));
	}
	check_held_up(stream);
	for (int i = 0; i <= RECV; i++) {
		check_transfer_blank(&transfers[i]);
		fill_transfer(&transfers[i]);
	}
	open_gate(rank->comm);
	CHECK_OK(finish_stream(stream));
	for (int i = 0; i <= RECV; i++) {
		verify_transfer(&transfers[i]);
		release_transfer(&transfers[i]);
	}
}

static void every_operation(struct rank *rank)
{
	const size_t large = EMULATED ? 100 * CC_KIB : 600 * CC_KIB;
	size_t room = transfer_room(ALLTOALLV, large, rank->nranks);
	struct area area = open_area(rank->comm, (RECV + 1) * room, true);

	queue_each_kind(rank, 24, NULL, 0);
	queue_each_kind(rank, 70000, NULL, 0);
	queue_each_kind(rank, large, area.memory, room);
	close_area(rank->comm, area);
}

TEST_F(ranks, every_operation_can_be_queued_and_touches_no_buffer_before_its_turn)
{
	set_variable("COLLCOMM_WRAP_AFTER", 9);
	ASSERT_RANKS(every_operation, 3, .threads = variant->threads);
}

static void small_operations(struct rank *rank)
{
	queue_each_kind(rank, 24, NULL, 0);
	queue_each_kind(rank, 3000, NULL, 0);
}

TEST(so_it_is_with_several_groups_of_ranks)
{
	set_variable("COLLCOMM_WRAP_AFTER", 9);
	ASSERT_RANKS(small_operations, .nranks = 17);
}

static void arguments_are_copied(struct rank *rank)
{
	struct collcomm_wait *waits = calloc(3, sizeof(*waits));
	struct collcomm_quant *quant = calloc(1, sizeof(*quant));
	struct collcomm_stream *stream = new_stream();
	const int8_t input[2] = { 3, -4 };
	const float scale = 0.5f;
	float output[2] = {};

	close_gate(rank->comm, stream);
	for (int i = 0; i < 3; i++)
		waits[i] = (struct collcomm_wait){ 1, !rank->rank, i, i };
	CHECK_OK(collcomm_wait_signal(1, waits, rank->comm, stream));
	CHECK_OK(collcomm_wait_signal(2, waits + 1, rank->comm, stream));
	*quant = (struct collcomm_quant){ .scale = &scale,
					  .channels = 1,
					  .dtype = COLLCOMM_FLOAT32 };
	CHECK_OK(collcomm_allreduce_quant(input, output, 2, quant, rank->comm, stream));
	explicit_bzero(waits, 3 * sizeof(*waits));
	explicit_bzero(quant, sizeof(*quant));
	free(waits);
	free(quant);
	open_gate(rank->comm);
	for (int i = 0; i < 3; i++) {
		check_held_up(stream);
		meet_all(rank);
		CHECK_OK(collcomm_signal(!rank->rank, i, i, 0, rank->comm, NULL));
	}
	CHECK_OK(finish_stream(stream));
	CHECK(output[0] == 3 && output[1] == -4);
}

TEST_F(ranks, arrays_and_structs_are_copied_at_the_call)
{
	ASSERT_RANKS(arguments_are_copied, 2, .threads = variant->threads);
}

static void collectives_in_call_order(struct rank *rank)
{
	struct collcomm_stream *streams[] = { new_stream(), new_stream(), new_stream(), NULL };
	const int count = SCALED_DOWN ? 200 : 2000;
	int64_t *values = calloc(count, sizeof(*values));
	uint64_t random = rank->rank + 1;

	for (int i = 0; i < count; i++) {
		struct collcomm_stream *stream = streams[next_random(&random) % 16 / 5];

		values[i] = (int64_t)i << rank->rank;
		CHECK_OK(add_up(&values[i], rank->comm, stream));
		/* A direct one has come after all that were queued. */
		if (!stream && i)
			CHECK_EQ(7L * (i - 1), values[i - 1]);
	}
	for (int i = 0; i < 3; i++)
		CHECK_OK(finish_stream(streams[i]));
	for (int i = 0; i < count; i++)
		CHECK_EQ(7L * i, values[i]);
	free(values);
}

TEST_F(ranks, collectives_match_by_the_order_of_their_calls_whatever_their_streams)
{
	ASSERT_RANKS(collectives_in_call_order, 3, .threads = variant->threads);
}

static void refusal_behind_work(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream();
	int64_t first = 1, last = 10;

	close_gate(rank->comm, stream);
	CHECK_OK(add_up(&first, rank->comm, stream));
	if (rank->rank || !rank->arg)
		CHECK_EQ(-EINVAL, add_up(NULL, rank->comm, rank->rank ? stream : NULL));
	else
		CHECK_OK(collcomm_barrier(rank->comm, stream));
	CHECK_OK(add_up(&last, rank->comm, stream));
	meet_all(rank);
	open_gate(rank->comm);
	CHECK_EQ(rank->arg, finish_stream(stream));
	CHECK_EQ(2, first);
	CHECK_EQ(rank->arg ? 10 : 20, last);
	meet_all(rank);
}

TEST_F(ranks, a_refused_collective_takes_its_turn_behind_queued_work)
{
	ASSERT_RANKS(refusal_behind_work, 2, .threads = variant->threads);
	ASSERT_RANKS(refusal_behind_work, 2, .threads = variant->threads, .arg = -EPROTO);
}

static void blocked_and_free(struct rank *rank)
{
	struct collcomm_stream *blocked = new_stream(), *beside = new_stream();
	struct collcomm_comm *other = duplicate(rank->comm);
	int64_t values[2] = { 1, 2 };

	/* Each rank's first collective is the other's last. */
	CHECK_OK(add_up(&values[0], rank->rank ? other : rank->comm, blocked));
	check_held_up(blocked);
	for (int round = 0; round < 20; round++) {
		struct collcomm_comm *comm = round % 2 ? other : rank->comm;

		CHECK_OK(send_signal(comm, !rank->rank, 0, beside));
		CHECK_OK(await_signal(comm, !rank->rank, 0, round % 3 ? beside : NULL));
	}
	CHECK_OK(collcomm_stream_synchronize(beside));
	CHECK_EQ(-EAGAIN, collcomm_stream_query(blocked));
	CHECK_OK(collcomm_status(rank->comm));
	meet_all(rank);
	CHECK_OK(add_up(&values[1], rank->rank ? rank->comm : other, beside));
	CHECK_OK(finish_stream(beside) ?: finish_stream(blocked));
	CHECK(values[0] == 3 && values[1] == 3);
	CHECK_OK(collcomm_destroy(other));
}

TEST_F(ranks, a_blocked_stream_holds_up_no_other_stream_or_communicator)
{
	ASSERT_RANKS(blocked_and_free, 2, .threads = variant->threads);
}

static void add_one(int status, void *arg)
{
	CHECK_OK(status);
	++*(int64_t *)arg;
}

static void chain_over_communicators(struct rank *rank)
{
	struct collcomm_comm *comms[] = { rank->comm, duplicate(rank->comm),
					  duplicate(rank->comm) };
	struct collcomm_stream *stream = new_stream();
	uint64_t random = 1, expected = 1;
	int64_t value = 1;

	for (int i = 0; i < (SCALED_DOWN ? 200 : 2000); i++) {
		uint64_t choice = next_random(&random) % 4;

		if (choice == 3)
			CHECK_OK(collcomm_stream_callback(stream, add_one, &value));
		else
			CHECK_OK(add_up(&value, comms[choice], stream));
		expected = choice == 3 ? expected + 1 : 2 * expected;
		if (i % 40 != 39)
			continue;
		EVENTUALLY(collcomm_stream_query(stream) != -EAGAIN);
		CHECK_EQ(expected, value);
		value = 1;
		expected = 1;
	}
	CHECK_OK(finish_stream(stream));
	CHECK_OK(collcomm_destroy(comms[1]) ?: collcomm_destroy(comms[2]));
}

TEST_F(ranks, a_stream_orders_callbacks_and_the_work_of_several_communicators)
{
	ASSERT_RANKS(chain_over_communicators, 2, .threads = variant->threads);
}

#define SHARERS 3
#define SHARED_ROUNDS 300

struct sharer {
	pthread_t thread;
	struct collcomm_stream *stream;
	int64_t *total;
};

static void *share_stream(void *arg)
{
	struct sharer *sharer = arg;
	int64_t copied = 0, own = 0;
	struct collcomm_comm *comm;

	CHECK_OK(collcomm_init_all(&comm, 1, NULL));
	for (int round = 1; round <= SHARED_ROUNDS; round++) {
		CHECK_OK(collcomm_stream_callback(sharer->stream, add_one, sharer->total));
		CHECK_OK(collcomm_stream_callback(sharer->stream, add_one, &own));
		CHECK_OK(collcomm_broadcast(&own, &copied, 1, COLLCOMM_INT64, 0, comm,
					    sharer->stream));
		if (round % 10)
			continue;
		CHECK_OK(collcomm_stream_synchronize(sharer->stream));
		CHECK_EQ(round, copied);
	}
	CHECK_OK(collcomm_destroy(comm));
	return NULL;
}

static void threads_share_a_stream(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream();
	struct sharer sharers[SHARERS];
	int64_t total = 0;

	for (int i = 0; i < SHARERS; i++) {
		sharers[i] = (struct sharer){ .stream = stream, .total = &total };
		CHECK_OK(pthread_create(&sharers[i].thread, NULL, share_stream, &sharers[i]));
	}
	for (int i = 0; i < SHARERS; i++)
		CHECK_OK(pthread_join(sharers[i].thread, NULL));
	CHECK_OK(finish_stream(stream));
	CHECK_EQ((int64_t)SHARERS * SHARED_ROUNDS, total);
}

TEST_F(ranks, any_thread_may_use_a_stream)
{
	ASSERT_RANKS(threads_share_a_stream, 1, variant->threads, .no_init = true);
}

/* Long groups take long enough over their tickets for the other thread to come between. */
static void *queue_groups(void *arg)
{
	struct collcomm_stream **streams = arg;
	struct collcomm_comm *comm;

	CHECK_OK(collcomm_init_all(&comm, 1, NULL));
	for (int round = 0; round < SHARED_ROUNDS; round++) {
		CHECK_OK(collcomm_group_start());
		for (int i = 0; i < 200; i++)
			CHECK_OK(collcomm_barrier(comm, streams[i % 2]));
		CHECK_OK(collcomm_group_end());
	}
	EVENTUALLY(!collcomm_stream_query(streams[0]) && !collcomm_stream_query(streams[1]));
	CHECK_OK(collcomm_destroy(comm));
	return NULL;
}

static void threads_share_two_streams(struct rank *rank)
{
	struct collcomm_stream *streams[3] = { new_stream(), new_stream() };
	pthread_t thread;

	streams[2] = streams[0];
	CHECK_OK(pthread_create(&thread, NULL, queue_groups, streams + 1));
	queue_groups(streams);
	CHECK_OK(pthread_join(thread, NULL));
	CHECK_OK(finish_stream(streams[0]) ?: finish_stream(streams[1]));
}

TEST(groups_of_two_threads_on_the_same_streams_do_not_deadlock)
{
	ASSERT_RANKS(threads_share_two_streams, 1, .no_init = true);
}

struct note {
	int *clock;
	int calls;
	int time;
	int status;
	bool explained;
	pthread_t thread;
};

static void take_note(int status, void *arg)
{
	struct note *note = arg;

	note->calls++;
	note->time = ++*note->clock;
	note->status = status;
	note->explained = strstr(collcomm_last_error(), "abort");
	note->thread = pthread_self();
}

static void callbacks_round_a_failure(struct rank *rank)
{
	struct collcomm_comm *doomed = duplicate(rank->comm), *late = duplicate(rank->comm);
	struct collcomm_stream *stream = new_stream(), *fresh = new_stream();
	struct note notes[5];
	int clock = 0;

	for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
		notes[i] = (struct note){ .clock = &clock };
	CHECK_OK(collcomm_stream_callback(stream, take_note, &notes[0]));
	CHECK(notes[0].calls && pthread_equal(notes[0].thread, pthread_self()));
	close_gate(rank->comm, stream);
	CHECK_OK(collcomm_stream_callback(stream, take_note, &notes[1]));
	close_gate(doomed, stream);
	CHECK_OK(collcomm_stream_callback(stream, take_note, &notes[2]));
	CHECK_OK(collcomm_barrier(doomed, stream));
	CHECK_OK(collcomm_stream_callback(stream, take_note, &notes[3]));

	/* The failure keeps its place in the stream, even when its communicator has gone. */
	CHECK_OK(collcomm_abort(doomed));
	CHECK_OK(collcomm_destroy(doomed));
	check_held_up(stream);
	CHECK_EQ(1, clock);
	open_gate(rank->comm);
	CHECK_EQ(-ECANCELED, collcomm_stream_synchronize(stream));
	CHECK(!pthread_equal(notes[1].thread, pthread_self()));

	/* Neither a success nor another error takes its place. */
	CHECK_OK(send_signal(rank->comm, 0, 0, stream));
	CHECK_OK(await_signal(rank->comm, 0, 0, fresh));
	CHECK_OK(collcomm_set_timeout(late, 1));
	close_gate(late, stream);
	CHECK_OK(collcomm_stream_callback(stream, take_note, &notes[4]));
	CHECK_EQ(-ECANCELED, finish_stream(stream));
	CHECK_SAYS("abort");
	CHECK_EQ(-ETIMEDOUT, collcomm_status(late));
	CHECK_OK(finish_stream(fresh));
	for (int i = 0; i < (int)ARRAY_SIZE(notes); i++) {
		CHECK(notes[i].calls == 1 && notes[i].time == i + 1);
		CHECK_EQ(i < 2 ? 0 : -ECANCELED, notes[i].status);
		CHECK(i < 2 || notes[i].explained);
	}
	CHECK_OK(collcomm_destroy(late));
}

TEST_F(ranks, callbacks_run_once_and_in_order_and_the_first_error_sticks)
{
	ASSERT_RANKS(callbacks_round_a_failure, 1, .threads = variant->threads);
}

struct setting {
	struct rank *rank;
	struct collcomm_stream *stream;
	struct area area;
};

static void misbehave(int status, void *arg)
{
	struct setting *setting = arg;
	struct collcomm_comm *comm = setting->rank->comm, *part;
	struct collcomm_stream *stream = setting->stream;
	struct collcomm_window *window;
	int64_t value = 0;

	CHECK_EQ(-EINVAL, add_up(&value, comm, NULL));
	CHECK_SAYS("callback");
	CHECK_EQ(-EINVAL, collcomm_barrier(comm, stream));
	CHECK_EQ(-EINVAL, collcomm_send(&value, 1, COLLCOMM_INT64, 0, comm, stream));
	CHECK_EQ(-EINVAL, collcomm_recv(&value, 1, COLLCOMM_INT64, 0, comm, NULL));
	CHECK_EQ(-EINVAL, PUT(comm, "x", 1, 0, setting->area.window));
	CHECK_EQ(-EINVAL, send_signal(comm, 0, 0, stream));
	CHECK_EQ(-EINVAL, await_signal(comm, 0, 0, NULL));
	CHECK_EQ(-EINVAL, collcomm_window_register(comm, &value, 8, &window, 0));
	CHECK_EQ(-EINVAL, collcomm_window_deregister(comm, setting->area.window));
	CHECK_EQ(-EINVAL, collcomm_split(comm, 0, 0, &part, NULL));
	CHECK_EQ(-EINVAL, collcomm_init(&part, NULL));
	CHECK_EQ(-EINVAL, collcomm_init_all(&part, 1, NULL));
	CHECK_EQ(-EINVAL, collcomm_destroy(comm));
	CHECK_EQ(-EINVAL, collcomm_group_start());
	CHECK_EQ(-EINVAL, collcomm_group_end());
	CHECK_EQ(-EINVAL, collcomm_stream_synchronize(stream));
	CHECK_EQ(-EINVAL, collcomm_stream_callback(stream, misbehave, arg));
	CHECK_EQ(-EINVAL, collcomm_stream_destroy(stream));
	CHECK_EQ(-EAGAIN, collcomm_stream_query(stream));
	CHECK_OK(collcomm_status(comm));
	raise_flag(setting->rank, 0);
}

static void linger(int status, void *arg)
{
	raise_flag(arg, 1);
	await_flag(arg, 2);
}

static void calls_in_callbacks(struct rank *rank)
{
	struct setting setting = { rank, new_stream(), open_area(rank->comm, 64, false) };
	struct collcomm_comm *other = duplicate(rank->comm);
	struct collcomm_stream *stream = setting.stream, *opener = new_stream();

	CHECK_OK(collcomm_stream_callback(stream, misbehave, &setting));
	close_gate(other, stream);
	CHECK_OK(collcomm_stream_callback(stream, misbehave, &setting));
	CHECK_OK(collcomm_stream_callback(stream, linger, rank));
	CHECK_OK(PUT(rank->comm, "x", 1, 0, setting.area.window, .stream = stream));
	CHECK_OK(send_signal(other, 0, GATE, opener));
	await_flag(rank, 1);
	check_held_up(stream);
	CHECK_EQ(2, READ_ONCE(rank->shared->flags[0]));
	CHECK(is_zero(setting.area.memory, 64));
	raise_flag(rank, 2);
	CHECK_OK(finish_stream(stream) ?: finish_stream(opener));
	CHECK_EQ('x', *setting.area.memory);
	close_area(rank->comm, setting.area);
	CHECK_OK(collcomm_destroy(other));
}

TEST_F(ranks, a_callback_cannot_block_in_the_library_and_later_work_waits_for_it)
{
	ASSERT_RANKS(calls_in_callbacks, 1, .threads = variant->threads);
}

static void cause_failure(struct rank *rank)
{
	await_flag(rank, 0);
	if (rank->arg == -ECANCELED)
		CHECK_OK(collcomm_abort(rank->comm));
	if (rank->arg == -EPROTO)
		CHECK_EQ(-EPROTO, collcomm_barrier(rank->comm, NULL));
	if (rank->arg == -ECONNRESET && !rank->threads)
		raise(SIGKILL);
	if (rank->arg != -ECONNRESET)
		await_flag(rank, 1);
}

static void suffer_failure(struct rank *rank)
{
	struct collcomm_stream *streams[] = { new_stream(), new_stream(), new_stream() };
	int64_t values[3] = { 1, 2, 3 };

	close_gate(rank->comm, streams[0]);
	CHECK_OK(add_up(&values[0], rank->comm, streams[1]));
	CHECK_OK(add_up(&values[1], rank->comm, streams[1]));
	CHECK_OK(collcomm_recv(&values[2], 1, COLLCOMM_INT64, 1, rank->comm, streams[2]));
	/* Only later calls get the new timeout. */
	CHECK_OK(collcomm_set_timeout(rank->comm, 1));
	check_held_up(streams[1]);
	raise_flag(rank, 0);
	if (rank->arg == -ETIMEDOUT)
		CHECK_EQ(-ETIMEDOUT, await_signal(rank->comm, 1, 0, NULL));
	EVENTUALLY(collcomm_stream_query(streams[1]) == rank->arg);
	CHECK_EQ(rank->arg, collcomm_barrier(rank->comm, streams[1]));
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(rank->arg, finish_stream(streams[i]));
		CHECK_SAYS("rank 1");
	}
	CHECK(values[1] == 2 && values[2] == 3);
	raise_flag(rank, 1);
}

static void queued_work_fails(struct rank *rank)
{
	(rank->rank ? cause_failure : suffer_failure)(rank);
}

TEST_F(ranks, each_kind_of_failure_surfaces_on_every_stream_that_has_work)
{
	static const int errors[] = { -ECANCELED, -EPROTO, -ECONNRESET, -ETIMEDOUT };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		ASSERT_RANKS(queued_work_fails, 2, variant->threads, errors[i],
			     .killed = errors[i] == -ECONNRESET && !variant->threads ? 1 << 1 : 0);
}

enum ending {
	DEREGISTER_TARGET,
	DEREGISTER_SOURCE,
	DESTROY_STREAM,
	DESTROY_COMMUNICATOR,
	ENDINGS
};

static void end_with_work_queued(struct rank *rank)
{
	struct area to = open_area(rank->comm, 4096, true),
		    from = open_area(rank->comm, 4096, true);
	struct area unused = open_area(rank->comm, 4096, true);
	struct collcomm_stream *stream = new_stream();

	if (rank->rank) {
		await_flag(rank, 0);
		cc_nap(10 * CC_MSEC);
		raise_flag(rank, 1);
		CHECK_OK(send_signal(rank->comm, 0, 0, NULL));
		CHECK_OK(await_signal(rank->comm, 0, 0, NULL));
		CHECK(has_bytes(to.memory, 4096, 1));
		CHECK_OK(finish_stream(stream));
		return;
	}
	fill_bytes(from.memory, 4096, 1);
	CHECK_OK(await_signal(rank->comm, 1, 0, stream));
	CHECK_OK(PUT_SIGNAL(rank->comm, from.memory, 4096, 1, to.window, .stream = stream));
	close_area(rank->comm, unused);
	raise_flag(rank, 0);
	if (rank->arg == DESTROY_STREAM) {
		CHECK_OK(collcomm_stream_destroy(stream));
		stream = new_stream();
	} else if (rank->arg == DESTROY_COMMUNICATOR) {
		CHECK_OK(collcomm_destroy(rank->comm));
		rank->comm = NULL;
	} else {
		close_area(rank->comm, rank->arg == DEREGISTER_TARGET ? to : from);
	}
	CHECK(READ_ONCE(rank->shared->flags[1]));
	if (rank->arg != DEREGISTER_SOURCE)
		memset(from.memory, 0, 4096);
	CHECK_OK(finish_stream(stream));
}

TEST_F(ranks, deregistering_and_destroying_wait_for_the_work_that_they_affect)
{
	for (int ending = 0; ending < ENDINGS; ending++)
		ASSERT_RANKS(end_with_work_queued, 2, variant->threads, .arg = ending);
}

static void deregister_meets_failure(struct rank *rank)
{
	struct area area = open_area(rank->comm, 4096, true);
	struct collcomm_stream *stream = new_stream();

	close_gate(rank->comm, stream);
	CHECK_OK(PUT(rank->comm, "x", 1, !rank->rank, area.window, .stream = stream));
	meet_all(rank);
	if (rank->rank) {
		cc_nap(5 * CC_MSEC);
		CHECK_OK(collcomm_abort(rank->comm));
	}
	CHECK_OK(collcomm_window_deregister(rank->comm, area.window));
	CHECK_EQ(-ECANCELED, finish_stream(stream));
	CHECK(is_zero(area.memory, 4096));
	CHECK_OK(collcomm_mem_free(area.memory));
}

TEST_F(ranks, a_failure_drops_queued_work_and_frees_its_windows)
{
	ASSERT_RANKS(deregister_meets_failure, 2, .threads = variant->threads);
}

static void overfill(struct rank *rank)
{
	const int signals = MAX_QUEUED + 1000;
	uint64_t *queued = &rank->shared->values[0];
	struct collcomm_stream *stream;

	if (rank->rank) {
		EVENTUALLY(READ_ONCE(*queued) >= MAX_QUEUED);
		cc_nap(20 * CC_MSEC);
		CHECK_EQ(MAX_QUEUED, READ_ONCE(*queued));
		if (rank->arg)
			CHECK_OK(collcomm_abort(rank->comm));
		CHECK_EQ(rank->arg, send_signal(rank->comm, 0, 0, NULL));
		CHECK_EQ(rank->arg, WAIT(rank->comm, NULL, signals, 0));
		return;
	}
	stream = new_stream();
	CHECK_OK(await_signal(rank->comm, 1, 0, stream));
	for (int i = 0; i < signals; i++) {
		int err = send_signal(rank->comm, 1, 0, stream);

		CHECK(!err || err == rank->arg);
		WRITE_ONCE(*queued, i + 2);
	}
	CHECK_EQ(rank->arg, finish_stream(stream));
}

TEST_F(ranks, a_full_communicator_makes_the_caller_wait_for_room_or_a_failure)
{
	ASSERT_RANKS(overfill, 2, .threads = variant->threads);
	if (!EMULATED)
		ASSERT_RANKS(overfill, 2, .threads = variant->threads, .arg = -ECANCELED);
}

static _Noreturn void be_forked_child(struct collcomm_comm *inherited,
				      struct collcomm_stream *stream)
{
	struct collcomm_stream *own = new_stream();
	struct collcomm_comm *comm;
	int64_t value = 5;

	CHECK_EQ(-EINVAL, collcomm_stream_query(stream));
	CHECK_SAYS("fork");
	CHECK_EQ(-EINVAL, collcomm_stream_synchronize(stream));
	CHECK_EQ(-EINVAL, collcomm_stream_callback(stream, add_one, &value));
	CHECK_EQ(-EINVAL, send_signal(inherited, 0, GATE, own));
	CHECK_OK(collcomm_init(&comm, NULL));
	CHECK_EQ(-EINVAL, add_up(&value, comm, stream));
	CHECK_EQ(-EINVAL, send_signal(comm, 0, 0, stream));
	CHECK_OK(collcomm_stream_destroy(stream));
	CHECK_OK(collcomm_destroy(inherited));
	CHECK_OK(add_up(&value, comm, own));
	CHECK_OK(collcomm_stream_callback(own, add_one, &value));
	CHECK_OK(finish_stream(own));
	CHECK_EQ(6, value);
	_exit(0);
}

/* With a window that needs a thread at its target. */
static struct area open_relayed_area(struct rank *rank)
{
	set_variable("COLLCOMM_CROSS_MEMORY", 0);
	rank->config.transports = "shm";
	CHECK_OK(collcomm_init(&rank->comm, &rank->config));
	return open_area(rank->comm, 4096, false);
}

static void fork_with_work_queued(struct rank *rank)
{
	struct area area = open_relayed_area(rank);
	struct collcomm_stream *stream = new_stream();
	pid_t child;
	int status;

	close_gate(rank->comm, stream);
	CHECK_OK(PUT_SIGNAL(rank->comm, "after", 6, !rank->rank, area.window, .stream = stream));
	/* A sanitizer's own locks must be free at the fork. */
	EVENTUALLY(mostly_sleeps(find_thread(PROXY)) && mostly_sleeps(find_thread(RELAY_WORKER)));
	child = fork();
	if (!child)
		be_forked_child(rank->comm, stream);
	CHECK_EQ(child, waitpid(child, &status, 0));
	CHECK_EQ(0, status);
	check_held_up(stream);
	open_gate(rank->comm);
	CHECK_OK(await_signal(rank->comm, !rank->rank, 0, stream));
	CHECK_OK(finish_stream(stream));
	CHECK_OK(strcmp(area.memory, "after"));
}

TEST(a_forked_child_can_only_destroy_what_it_inherits_and_disturbs_nothing)
{
	ASSERT_RANKS(fork_with_work_queued, 2, .no_init = true, .hosts = 1);
}

static void threads_on_demand(struct rank *rank)
{
	struct collcomm_stream *streams[] = { new_stream(), new_stream() };
	struct area area = open_area(rank->comm, 4096, true);
	int64_t value = 1;

	CHECK_OK(add_up(&value, rank->comm, NULL));
	CHECK_OK(collcomm_group_start());
	CHECK_OK(PUT_SIGNAL(rank->comm, "x", 1, !rank->rank, area.window));
	CHECK_OK(await_signal(rank->comm, !rank->rank, 0, NULL));
	CHECK_OK(collcomm_group_end());
	CHECK_OK(collcomm_stream_callback(streams[0], add_one, &value));
	CHECK_EQ(1, count_threads(""));

	CHECK_OK(add_up(&value, rank->comm, streams[0]));
	CHECK_OK(collcomm_barrier(rank->comm, streams[1]));
	CHECK_OK(collcomm_stream_synchronize(streams[1]));
	CHECK_EQ(2, count_threads(""));
	EVENTUALLY(stays_asleep(find_thread(PROXY)));

	/* Nor does it spin while it waits for a peer. */
	CHECK_OK(await_signal(rank->comm, !rank->rank, 0, streams[0]));
	EVENTUALLY(mostly_sleeps(find_thread(PROXY)));
	meet_all(rank);
	CHECK_OK(send_signal(rank->comm, !rank->rank, 0, streams[1]));
	CHECK_OK(finish_stream(streams[0]) ?: finish_stream(streams[1]));
	CHECK_EQ(6, value);
	CHECK_OK(collcomm_destroy(rank->comm));
	rank->comm = NULL;
	EVENTUALLY(count_threads("") == 1);
}

TEST(there_is_no_thread_until_one_is_needed_and_an_idle_one_sleeps)
{
	ASSERT_RANKS(threads_on_demand, .nranks = 2, .hosts = 1);
}

/* The pauses straddle the time after which a proxy goes to sleep. */
static void wake_again_and_again(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream(), *idle = new_stream();

	for (int round = 0; round < 400; round++) {
		uint64_t end = cc_now() + (400 + round % 200) * CC_USEC;

		if (round == 200)
			close_gate(rank->comm, idle);
		while (cc_now() < end)
			cpu_relax();
		CHECK_OK(send_signal(rank->comm, 0, 0, stream));
		EVENTUALLY(!collcomm_stream_query(stream));
	}
	CHECK_OK(WAIT(rank->comm, NULL, 400, 0));
	open_gate(rank->comm);
	CHECK_OK(finish_stream(stream) ?: finish_stream(idle));
}

TEST(work_that_comes_as_the_proxy_falls_asleep_is_not_lost)
{
	ASSERT_RANKS(wake_again_and_again, .nranks = 1);
}

static void check_thread(const char *name, const cpu_set_t *expected)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGALRM, SIGCHLD, SIGUSR1, SIGPIPE };
	pid_t thread = find_thread(name);
	cpu_set_t cpus;

	/* A new thread starts with all signals blocked in any case. */
	EVENTUALLY(mostly_sleeps(thread));
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		CHECK(thread_status(thread, "SigBlk", 16) >> (signals[i] - 1) & 1);
	CHECK_OK(sched_getaffinity(thread, sizeof(cpus), &cpus));
	CHECK(CPU_EQUAL(&cpus, expected));
}

static void place_threads(struct rank *rank)
{
	uint64_t blocked = thread_status(getpid(), "SigBlk", 16);
	struct collcomm_stream *stream = new_stream();
	cpu_set_t own, expected, after;
	int last = CPU_SETSIZE - 1;
	char list[64];

	CHECK_OK(sched_getaffinity(0, sizeof(own), &own));
	while (!CPU_ISSET(last, &own))
		last--;
	CHECK(keep_cpus(0, 1));
	CHECK_OK(sched_getaffinity(0, sizeof(own), &own));
	expected = own;
	if (rank->rank) {
		CPU_ZERO(&expected);
		CPU_SET(last, &expected);
		snprintf(list, sizeof(list), "%d,%d-%d", last, last, last);
		CHECK_OK(setenv("COLLCOMM_THREAD_CPUS", list, 1));
	}
	open_relayed_area(rank);
	CHECK_OK(collcomm_barrier(rank->comm, stream));
	CHECK_OK(finish_stream(stream));
	check_thread(PROXY, &expected);
	check_thread(RELAY_WORKER, &expected);
	CHECK_OK(sched_getaffinity(0, sizeof(after), &after));
	CHECK(CPU_EQUAL(&own, &after));
	CHECK_EQ(blocked, thread_status(getpid(), "SigBlk", 16));
}

TEST(threads_take_no_signals_and_keep_to_their_cpus)
{
	ASSERT_RANKS(place_threads, 2, .no_init = true, .hosts = 1);
}

static void thread_cannot_start(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream();

	if (rank->rank)
		set_variable("COLLCOMM_THREAD_CPUS", 1023);
	CHECK_OK(collcomm_init(&rank->comm, &rank->config));
	meet_all(rank);
	CHECK_EQ(-ENODEV, collcomm_barrier(rank->comm, rank->rank ? stream : NULL));
	CHECK_SAYS("COLLCOMM_THREAD_CPUS");
	CHECK_OK(finish_stream(stream));
}

TEST(a_thread_that_cannot_start_is_an_error_on_all)
{
	ASSERT_RANKS(thread_cannot_start, 2, .no_init = true, .hosts = 1);
}

static void refuse_variable(const char *name, const char *value)
{
	struct collcomm_comm *comm;

	CHECK_OK(setenv(name, value, 1));
	CHECK_EQ(-EINVAL, collcomm_init(&comm, NULL));
	CHECK_SAYS(name);
	CHECK_OK(unsetenv(name));
}

TEST(bad_variables_and_arguments_are_refused)
{
	static const char *const lists[] = {
		"x",   "-1",  "0,",	 ",0",	  "0-",
		"3-1", "0 1", "0-99999", "0-1-2", "99999999999999999999999"
	};
	static const char *const switches[] = { "2", "-1", "no", "1x" };
	struct collcomm_stream *stream = new_stream();

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		refuse_variable("COLLCOMM_THREAD_CPUS", lists[i]);
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		refuse_variable("COLLCOMM_CROSS_MEMORY", switches[i]);
	ASSERT_EQ(-EINVAL, collcomm_stream_create(NULL));
	ASSERT_EQ(-EINVAL, collcomm_stream_query(NULL));
	ASSERT_EQ(-EINVAL, collcomm_stream_synchronize(NULL));
	ASSERT_EQ(-EINVAL, collcomm_stream_callback(NULL, add_one, NULL));
	ASSERT_EQ(-EINVAL, collcomm_stream_callback(stream, NULL, NULL));
	ASSERT_EQ(0, collcomm_stream_destroy(NULL));
	ASSERT_EQ(0, finish_stream(stream));
}

/* Ranks 0 and 1 sum in a part, and then all sum the results. Rank 2 knows nothing of the part. */
static void behind_a_failure(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream();
	struct collcomm_comm *part;
	int64_t value = 1;

	CHECK_OK(collcomm_split(rank->comm, rank->rank < 2 ? 0 : -1, 0, &part, NULL));
	meet_all(rank);
	if (!rank->rank)
		CHECK_OK(add_up(&value, part, stream));
	if (rank->rank == 1) {
		await_flag(rank, 0);
		CHECK_OK(collcomm_abort(part));
	}
	if (rank->rank) {
		CHECK_EQ(-ENODATA, add_up(&value, rank->comm, NULL));
		CHECK_SAYS("queued behind one that failed");
	} else {
		CHECK_OK(add_up(&value, rank->comm, stream));
		raise_flag(rank, 0);
	}
	CHECK_EQ(rank->rank ? 0 : -ECANCELED, finish_stream(stream));
	CHECK_OK(collcomm_destroy(part));
}

TEST_F(ranks, no_peer_gets_a_sum_of_the_output_of_a_failed_operation)
{
	ASSERT_RANKS(behind_a_failure, 3, .threads = variant->threads);
}

TEST_HARNESS_MAIN
