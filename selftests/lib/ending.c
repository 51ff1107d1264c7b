// SPDX-License-Identifier: GPL-2.0
/*
 * Destroying with work queued, in exit handlers too. The timeout is a minute, so a wait that only
 * that ends is -ETIMEDOUT, and fails its test.
 */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/one_sided.h"
#include "support/threads.h"

/* Longer than a closing rank takes to say so, and its peers to look. */
#define SLOW (600 * CC_MSEC)
/* Longer than it takes to find that all ranks are held up. */
#define VERY_SLOW (2500 * CC_MSEC)
#define MAX_JOBS 64

RANKS_FIXTURE(ranks);

/* These jobs mostly sleep. Each gets one of @count arguments, and guests take a few at a time. */
static bool run_side_by_side(struct job job, int count)
{
	int width = EMULATED ? 4 : MAX_JOBS, started = 0, status;
	bool passed = true;

	fflush(stdout);
	for (int ended = 0; ended < count; ended++) {
		for (; started < count && started < ended + width; started++) {
			pid_t pid = fork();

			CHECK(pid >= 0);
			job.arg = started;
			if (!pid)
				_exit(!run_ranks(job));
		}
		CHECK(wait(&status) > 0);
		passed &= !status;
	}
	return passed;
}

#define ASSERT_JOBS(count, ...) ASSERT_TRUE(run_side_by_side((struct job){ __VA_ARGS__ }, count))

static int destroy(struct rank *rank)
{
	struct collcomm_comm *comm = rank->comm;

	rank->comm = NULL;
	return collcomm_destroy(comm);
}

enum wait {
	RECEIVE,
	SIGNAL,
	SEND,
	COLLECTIVE,
	/* These take no stream. */
	REGISTRATION,
	SPLIT,
	WAITS
};

#define QUEUED_WAITS REGISTRATION

/* More than pipes and sockets hold. Its pages are only read, and so cost nothing. */
#define ENDLESS (256 * CC_MIB)

static int wait_for(enum wait wait, int peer, struct collcomm_comm *comm,
		    struct collcomm_stream *stream)
{
	static __thread int64_t value;
	struct collcomm_window *window;
	struct collcomm_comm *part;

	switch (wait) {
	case RECEIVE:
		return collcomm_recv(&value, 1, COLLCOMM_INT64, peer, comm, stream);
	case SIGNAL:
		return await_signal(comm, peer, 0, stream);
	case SEND:
		return collcomm_send(map_zeros(ENDLESS), ENDLESS, COLLCOMM_UINT8, peer, comm,
				     stream);
	case COLLECTIVE:
		return add_up(&value, comm, stream);
	case REGISTRATION:
		return collcomm_window_register(comm, &value, sizeof(value), &window, 0);
	default:
		return collcomm_split(comm, 0, 0, &part, NULL);
	}
}

static void check_reset(int err)
{
	CHECK_EQ(-ECONNRESET, err);
	CHECK_SAYS("destroy");
}

/* Rank 0's work needs rank 2, which stays out of the library until rank 1 has its error. */
static void peer_waits(struct rank *rank)
{
	enum wait theirs = rank->arg % WAITS;
	struct collcomm_stream *stream = new_stream();

	if (!rank->rank) {
		enum wait queued = rank->arg < WAITS   ? RECEIVE :
				   theirs < COLLECTIVE ? COLLECTIVE :
							 SEND;

		CHECK_OK(wait_for(queued, 2, rank->comm, stream));
		check_reset(destroy(rank));
	} else if (rank->rank == 1) {
		check_reset(wait_for(theirs, 0, rank->comm, NULL));
		CHECK_SAYS("rank 0 began to destroy");
		raise_flag(rank, 0);
	} else {
		await_flag(rank, 0);
	}
	CHECK_EQ(rank->rank ? 0 : -ECONNRESET, collcomm_stream_destroy(stream));
}

TEST_F(ranks, a_wait_for_what_a_destroying_rank_has_not_queued_fails)
{
	ASSERT_JOBS(2 * WAITS, peer_waits, 3, .threads = variant->threads);
}

/* Rank 1 is ahead by a call when its wait fails, and rank 0 has done that call. */
static void peer_goes_on(struct rank *rank)
{
	struct collcomm_stream *stream = rank->rank ? NULL : new_stream();
	int64_t sum = 1;

	if (rank->rank)
		cc_nap(SLOW);
	CHECK_OK(add_up(&sum, rank->comm, stream));
	if (rank->rank)
		check_reset(wait_for(rank->arg, 0, rank->comm, NULL));
	CHECK_OK(destroy(rank) ?: collcomm_stream_destroy(stream));
	CHECK_EQ(2, sum);
}

TEST_F(ranks, a_peer_that_fails_in_a_later_call_spoils_no_earlier_one)
{
	ASSERT_JOBS(WAITS, peer_goes_on, 2, .threads = variant->threads);
}

/* Across hosts, ranks 3 and 6 of 8 are no neighbours until they need to be. */
static void distant_peer_waits(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream();

	if (rank->rank == 3) {
		CHECK_OK(wait_for(SIGNAL, 6, rank->comm, stream));
		check_reset(destroy(rank));
	} else if (rank->rank == 6) {
		check_reset(wait_for(RECEIVE, 3, rank->comm, NULL));
		raise_flag(rank, 0);
	} else {
		await_flag(rank, 0);
	}
	CHECK_EQ(rank->rank == 3 ? -ECONNRESET : 0, collcomm_stream_destroy(stream));
}

TEST(any_rank_of_any_host_hears_of_a_destroy)
{
	ASSERT_RANKS(distant_peer_waits, 8, .hosts = 2);
}

static void ring_destroys(struct rank *rank)
{
	enum wait wait = rank->arg;
	struct collcomm_stream *stream = new_stream();

	if (wait == COLLECTIVE && rank->rank)
		wait = RECEIVE;
	CHECK_OK(wait_for(wait, (rank->rank + 1) % rank->nranks, rank->comm, stream));
	meet_all(rank);
	check_reset(destroy(rank));
	check_reset(collcomm_stream_destroy(stream));
}

TEST_F(ranks, ranks_that_all_destroy_do_not_wait_for_each_other)
{
	ASSERT_JOBS(COLLECTIVE, ring_destroys, 1, .threads = variant->threads);
	ASSERT_JOBS(QUEUED_WAITS, ring_destroys, 2, .threads = variant->threads);
	ASSERT_JOBS(QUEUED_WAITS, ring_destroys, 4, .threads = variant->threads);
}

#define LARGE (3 * CC_MIB)

/* Rank 1 waits long for each thing in turn, which rank 0 has queued behind a wait for rank 2. */
static void queued_work_completes(struct rank *rank)
{
	struct area area = open_area(rank->comm, LARGE, true);
	struct collcomm_stream *stream = rank->rank ? NULL : new_stream();
	char *data = map_zeros(LARGE);
	int peer = !rank->rank, sender = rank->arg == SEND;
	int64_t sum = 1;

	if (rank->rank == 2) {
		cc_nap(SLOW);
		CHECK_OK(send_signal(rank->comm, 0, 0, NULL));
		CHECK_OK(add_up(&sum, rank->comm, NULL));
		return;
	}
	if (rank->rank == sender)
		fill_bytes(data, LARGE, 1);
	if (!rank->rank)
		CHECK_OK(await_signal(rank->comm, 2, 0, stream));
	if (rank->arg == SIGNAL && !rank->rank) {
		CHECK_OK(PUT_SIGNAL(rank->comm, data, LARGE, 1, area.window, .ctx = 3, .signal = 15,
				    .stream = stream));
	} else if (rank->arg == SIGNAL) {
		CHECK_OK(WAIT(rank->comm, NULL, 1, .peer = 0, .signal = 15, .ctx = 3));
		memcpy(data, area.memory, LARGE);
	} else if (rank->arg == COLLECTIVE) {
		fill_bytes(data, LARGE, 1);
	} else if (rank->rank == sender) {
		CHECK_OK(collcomm_send(data, LARGE, COLLCOMM_UINT8, peer, rank->comm, stream));
	} else {
		CHECK_OK(collcomm_recv(data, LARGE, COLLCOMM_UINT8, peer, rank->comm, stream));
	}
	CHECK_OK(add_up(&sum, rank->comm, stream));
	CHECK_OK(destroy(rank) ?: collcomm_stream_destroy(stream));
	CHECK(sum == 3 && has_bytes(data, LARGE, 1));
}

TEST_F(ranks, all_that_a_destroying_rank_has_queued_completes)
{
	ASSERT_JOBS(QUEUED_WAITS, queued_work_completes, 3, .threads = variant->threads);
}

/* Rank 0 has sent one of each when it destroys, and stays for its receive. */
static void one_too_many(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream();
	int64_t value = rank->rank ? 0 : 7;

	if (!rank->rank) {
		CHECK_OK(collcomm_send(&value, 1, COLLCOMM_INT64, 1, rank->comm, stream));
		CHECK_OK(send_signal(rank->comm, 1, 0, stream));
		CHECK_OK(wait_for(RECEIVE, 1, rank->comm, stream));
		CHECK_OK(send_signal(rank->comm, 1, 1, stream));
		check_reset(destroy(rank));
		check_reset(collcomm_stream_destroy(stream));
		return;
	}
	cc_nap(SLOW);
	CHECK_OK(collcomm_recv(&value, 1, COLLCOMM_INT64, 0, rank->comm, NULL));
	CHECK_EQ(7, value);
	CHECK_OK(await_signal(rank->comm, 0, 0, NULL));
	check_reset(wait_for(rank->arg, 0, rank->comm, NULL));
	CHECK_OK(finish_stream(stream));
}

TEST_F(ranks, only_the_wait_after_the_last_message_or_signal_fails)
{
	ASSERT_JOBS(SIGNAL + 1, one_too_many, 2, .threads = variant->threads);
}

static const struct parting {
	size_t bytes;
	bool in_window;
	bool queued;
} partings[] = {
	{ .bytes = 8 },
	{ .bytes = 60000 },
	{ 60000, .queued = true },
	{ LARGE, .queued = true },
	{ LARGE, true, true },
};

static void sender_leaves(struct rank *rank)
{
	const struct parting *parting = &partings[rank->arg];
	struct collcomm_stream *stream = parting->queued && !rank->rank ? new_stream() : NULL;
	struct area area = open_area(rank->comm, 2 * LARGE, parting->in_window);
	char *data = parting->in_window ? area.memory : map_zeros(LARGE);

	if (rank->rank) {
		cc_nap(SLOW);
		CHECK_OK(collcomm_recv(data, parting->bytes, COLLCOMM_UINT8, 0, rank->comm, NULL));
		CHECK_OK(await_signal(rank->comm, 0, 0, NULL));
		CHECK(has_bytes(data, parting->bytes, 1));
		CHECK(has_bytes(area.memory + LARGE, parting->bytes, 1));
		return;
	}
	fill_bytes(data, parting->bytes, 1);
	CHECK_OK(collcomm_send(data, parting->bytes, COLLCOMM_UINT8, 1, rank->comm, stream));
	CHECK_OK(PUT_SIGNAL(rank->comm, data, parting->bytes, 1, area.window, LARGE,
			    .stream = stream));
	CHECK_OK(destroy(rank) ?: collcomm_stream_destroy(stream));
	memset(data, 0, parting->bytes);
}

TEST_F(ranks, a_slow_receiver_gets_the_data_of_a_rank_that_has_destroyed_and_exited)
{
	ASSERT_JOBS(ARRAY_SIZE(partings), sender_leaves, 2, .threads = variant->threads);
}

static void messages_are_never_received(struct rank *rank)
{
	char *data = map_zeros(60000);

	CHECK_OK(collcomm_send(data, 60000, COLLCOMM_UINT8, !rank->rank, rank->comm, NULL));
	meet_all(rank);
	CHECK_OK(destroy(rank));
}

TEST_F(ranks, completed_sends_that_nobody_receives_hold_up_no_destroy)
{
	ASSERT_RANKS(messages_are_never_received, 2, .threads = variant->threads);
}

static void ignore(int status, void *arg)
{
}

enum collector {
	NOBODY,
	TOO_EARLY,
	QUERY,
	SYNCHRONIZE,
	CALLBACK,
	COLLECTORS
};

static void check_ending(int expected, int err)
{
	CHECK_EQ(expected, err);
	if (err)
		CHECK_SAYS("destroy: rank 1 called collcomm_abort()");
}

static void error_at_destroy(struct rank *rank)
{
	enum collector collector = rank->arg / 2;
	int expected = collector < QUERY ? -ECANCELED : 0;
	struct collcomm_stream *stream;
	bool stream_first = rank->arg % 2;

	if (rank->rank) {
		await_flag(rank, 0);
		CHECK_OK(collcomm_abort(rank->comm));
		return;
	}
	stream = new_stream();
	if (collector == TOO_EARLY)
		CHECK_OK(collcomm_stream_callback(stream, ignore, NULL));
	CHECK_OK(wait_for(COLLECTIVE, 1, rank->comm, stream));
	if (collector == TOO_EARLY)
		CHECK_EQ(-EAGAIN, collcomm_stream_query(stream));
	if (collector == CALLBACK)
		CHECK_OK(collcomm_stream_callback(stream, ignore, NULL));
	CHECK_OK(wait_for(RECEIVE, 1, rank->comm, stream));
	raise_flag(rank, 0);
	if (collector == QUERY)
		EVENTUALLY(collcomm_stream_query(stream) == -ECANCELED);
	if (collector == SYNCHRONIZE)
		CHECK_EQ(-ECANCELED, collcomm_stream_synchronize(stream));
	check_ending(expected, stream_first ? collcomm_stream_destroy(stream) : destroy(rank));
	check_ending(expected, stream_first ? destroy(rank) : collcomm_stream_destroy(stream));
}

TEST_F(ranks, both_destroys_return_an_error_unless_it_was_collected)
{
	ASSERT_JOBS(2 * COLLECTORS, error_at_destroy, 2, .threads = variant->threads);
}

static void errors_on_a_shared_stream(struct rank *rank)
{
	struct collcomm_comm *early = duplicate(rank->comm), *late = duplicate(rank->comm);
	struct collcomm_stream *stream = new_stream();

	close_gate(early, stream);
	CHECK_OK(collcomm_abort(early));
	CHECK_EQ(-ECANCELED, collcomm_stream_synchronize(stream));
	CHECK_OK(collcomm_set_timeout(late, 1));
	CHECK_OK(collcomm_barrier(rank->comm, stream));
	close_gate(late, stream);
	CHECK_OK(destroy(rank) ?: collcomm_destroy(early));
	CHECK_EQ(-ETIMEDOUT, collcomm_stream_destroy(stream));
	CHECK_SAYS("within 1 ms");
	CHECK_EQ(-ETIMEDOUT, collcomm_destroy(late));
}

TEST_F(ranks, a_collected_error_hides_no_later_one_and_each_communicator_returns_its_own)
{
	ASSERT_RANKS(errors_on_a_shared_stream, 1, .threads = variant->threads);
}

enum exit {
	PEERS_IN_A_CALL = QUEUED_WAITS, /* before it, all ranks exit with that wait queued */
	PEERS_SYNCHRONIZE,
	SHARED_STREAM,
	NO_HANDLER,
	SLOW_PEER,
	EXITS
};

/* What an exit handler cleans up. */
static struct {
	struct rank *rank;
	struct collcomm_comm *other;
	struct collcomm_stream *stream;
} leftovers;

static _Noreturn void exit_through(void (*handler)(void), struct rank *rank,
				   struct collcomm_stream *stream)
{
	leftovers.rank = rank;
	leftovers.stream = stream;
	CHECK_OK(atexit(handler));
	exit(0);
}

static void destroy_stream_first(void)
{
	check_reset(collcomm_stream_destroy(leftovers.stream));
	check_reset(destroy(leftovers.rank));
}

static void destroy_other_first(void)
{
	int expected = leftovers.rank->arg == SHARED_STREAM ? -ENODATA : 0;

	CHECK_EQ(expected, collcomm_destroy(leftovers.other));
	destroy_stream_first();
}

static void communicate_later(void)
{
	CHECK_OK(collcomm_stream_destroy(leftovers.stream));
	CHECK_OK(send_signal(leftovers.rank->comm, 1, 0, NULL));
	CHECK_OK(collcomm_barrier(leftovers.rank->comm, NULL) ?: destroy(leftovers.rank));
}

/* Rank 1 computes with a wait queued, and rank 2 already waits for the handler's later barrier. */
static void exit_with_slow_peer(struct rank *rank, struct collcomm_stream *stream)
{
	if (!rank->rank) {
		CHECK_OK(await_signal(rank->comm, 1, 0, stream));
		exit_through(communicate_later, rank, stream);
	}
	if (rank->rank == 1) {
		CHECK_OK(await_signal(rank->comm, 0, 0, stream));
		cc_nap(VERY_SLOW);
		CHECK_OK(send_signal(rank->comm, 0, 0, NULL));
	}
	CHECK_OK(collcomm_barrier(rank->comm, NULL) ?: finish_stream(stream));
}

static void exit_with_work_queued(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream();
	int next = (rank->rank + 1) % rank->nranks;

	if (rank->arg == SLOW_PEER) {
		exit_with_slow_peer(rank, stream);
	} else if (rank->arg < QUEUED_WAITS) {
		CHECK_OK(wait_for(rank->arg == COLLECTIVE && rank->rank ? SIGNAL : rank->arg, next,
				  rank->comm, stream));
		exit_through(destroy_stream_first, rank, stream);
	} else if (rank->rank) {
		CHECK_OK(collcomm_barrier(rank->comm, NULL));
		if (rank->arg == PEERS_SYNCHRONIZE)
			CHECK_OK(collcomm_barrier(rank->comm, stream));
		CHECK_EQ(-ECONNRESET, finish_stream(stream) ?: collcomm_barrier(rank->comm, NULL));
		CHECK_SAYS("rank 0");
	} else {
		CHECK_OK(collcomm_barrier(rank->comm, NULL));
		CHECK_OK(wait_for(RECEIVE, next, rank->comm, stream));
		if (rank->arg == NO_HANDLER)
			exit(0);
		CHECK_OK(collcomm_init_all(&leftovers.other, 1, NULL));
		CHECK_OK(collcomm_barrier(leftovers.other,
					  rank->arg == SHARED_STREAM ? stream : NULL));
		exit_through(destroy_other_first, rank, stream);
	}
}

static void *exit_now(void *unused)
{
	exit(0);
}

static void destroy_both(void)
{
	check_reset(collcomm_destroy(leftovers.other));
	check_reset(collcomm_stream_destroy(leftovers.stream));
	CHECK_OK(destroy(leftovers.rank));
}

/*
 * Rank 0 waits for one communicator, and its peer on another: in a call, or in the same handler.
 * The handler is there from the start, so it need not be the main thread that exits.
 */
static void exit_with_two_communicators(struct rank *rank)
{
	struct collcomm_comm *comms[] = { rank->comm, duplicate(rank->comm) };
	bool both_exit = rank->arg % 2, by_thread = rank->arg / 2;
	pthread_t thread;

	if (rank->rank && !both_exit) {
		check_reset(collcomm_barrier(comms[1], NULL));
		CHECK_SAYS("rank 0 began to destroy its communicator or to exit");
		CHECK_OK(collcomm_destroy(comms[1]));
		return;
	}
	leftovers.rank = rank;
	leftovers.other = comms[rank->rank];
	leftovers.stream = new_stream();
	rank->comm = comms[!rank->rank];
	CHECK_OK(atexit(destroy_both));
	CHECK_OK(wait_for(RECEIVE, !rank->rank, leftovers.other, leftovers.stream));
	if (!by_thread)
		exit(0);
	CHECK_OK(pthread_create(&thread, NULL, exit_now, NULL));
	pthread_join(thread, NULL);
}

TEST(an_exit_ends_a_wait_on_any_communicator_of_its_process)
{
	ASSERT_JOBS(4, exit_with_two_communicators, .nranks = 2);
}

TEST(an_exit_ends_work_that_can_never_complete_and_no_other)
{
	ASSERT_JOBS(EXITS, exit_with_work_queued, .nranks = 3);
}

TEST_HARNESS_MAIN
