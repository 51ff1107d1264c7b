// SPDX-License-Identifier: GPL-2.0
/* Communicators that share connections between hosts, and must not notice each other. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "support/calls.h"
#include "support/harness.h"
#include "support/loopback.h"
#include "support/network.h"
#include "support/one_sided.h"
#include "support/side_by_side.h"
#include "support/threads.h"
#include "support/transfers.h"

/* More than a stream's credit can grow to; in a guest, more than its first. */
#define LARGE (EMULATED ? 600 * CC_KIB : 5 * CC_MIB)
/* Their first credits together are more than two sockets hold. */
#define MAX_CROWD 24
#define CROWD (SCALED_DOWN ? 3 : MAX_CROWD)

static struct collcomm_comm *split(struct rank *rank, int color, int key)
{
	struct collcomm_comm *part;

	CHECK_OK(collcomm_split(rank->comm, color, key, &part, NULL));
	return part;
}

static void pass_message(struct collcomm_comm *comm, int from, int to, size_t bytes)
{
	int me = collcomm_rank(comm);

	if (me == from || me == to)
		CHECK_OK(TRY_TRANSFER(comm, me == from ? SEND : RECV, bytes, COLLCOMM_UINT8,
				      .root = from + to - me, .seed = bytes));
}

static void use_every_stream(struct collcomm_comm *comm, size_t bytes)
{
	int me = collcomm_rank(comm), n = collcomm_size(comm);
	struct area area = open_area(comm, n * bytes, false);
	char *source = map_zeros(bytes);

	CHECK_CALL(comm, bytes / 4, COLLCOMM_INT32, .seed = bytes);
	for (int pair = 0; pair < n * n; pair++)
		if (pair / n != pair % n)
			pass_message(comm, pair / n, pair % n, bytes);
	fill_bytes(source, bytes, me);
	for (int peer = 0; peer < n; peer++)
		CHECK_OK(PUT_SIGNAL(comm, source, bytes, peer, area.window, me * bytes));
	for (int peer = 0; peer < n; peer++) {
		CHECK_OK(await_signal(comm, peer, 0, NULL));
		CHECK(has_bytes(area.memory + peer * bytes, bytes, peer));
	}
	CHECK_OK(collcomm_barrier(comm, NULL));
	close_area(comm, area);
	munmap(source, bytes);
}

/* Of the two ranks that are alike in one bit, in either order. */
static struct collcomm_comm *make_pair(struct rank *rank, int number)
{
	int low = rank->rank & 1 << number % 2, high = low | 2 >> number % 2;
	struct collcomm_comm *part;

	if (number % 3)
		return split(rank, low, number % 2 ? -rank->rank : 0);
	CHECK_OK(collcomm_subset(rank->comm, (int[]){ high, low }, 2, number, &part, NULL));
	return part;
}

static void with_many_parts(struct rank *rank)
{
	struct collcomm_comm *parts[9];
	int descriptors, threads;
	uint64_t connections;

	use_every_stream(rank->comm, 1000);
	descriptors = count_descriptors();
	threads = count_threads("");
	connections = stats_of(rank->comm).connections;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		parts[i] = i ? make_pair(rank, i) : duplicate(rank->comm);
		use_every_stream(parts[i], 1000 << i);
	}
	CHECK(count_descriptors() <= descriptors);
	CHECK_EQ(threads, count_threads(""));
	CHECK_EQ(connections, stats_of(rank->comm).connections);
	/* The parts keep the context. */
	leave(rank);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		use_every_stream(parts[i], 8);
		CHECK_OK(collcomm_destroy(parts[i]));
	}
	EVENTUALLY(!count_threads("collcomm"));
}

TEST(splits_and_subsets_add_no_descriptor_and_no_thread)
{
	prefer_tcp();
	ASSERT_RANKS(with_many_parts, 4, .hosts = 4);
}

static void with_two_inits(struct rank *rank)
{
	struct collcomm_comm *second;

	rank->config.domain = "second";
	CHECK_OK(collcomm_init(&second, &rank->config));
	CHECK_EQ(1, count_threads("collcomm"));
	use_every_stream(rank->comm, 1000);
	leave(rank);
	use_every_stream(second, 1000);
	CHECK_OK(collcomm_destroy(second));
	EVENTUALLY(!count_threads("collcomm"));
}

TEST(a_process_has_one_progress_thread_for_all_its_inits)
{
	ASSERT_RANKS(with_two_inits, 2, .hosts = 2);
}

enum fate {
	STALLED,
	ABORTED,
	DESTROYED,
	FATES
};

struct sibling {
	struct collcomm_comm *comm;
	struct collcomm_stream *stream;
};

/* Rank 1 is stopped, so the socket fills up, and some fragment is left half sent. */
static void fill_streams(struct rank *rank, struct sibling *crowd, const char *data)
{
	stop_process(rank->shared->pids[1]);
	for (int i = 0; i < CROWD; i++) {
		crowd[i].stream = new_stream();
		CHECK_OK(collcomm_send(data, LARGE, COLLCOMM_UINT8, 1, crowd[i].comm,
				       crowd[i].stream));
	}
	check_held_up(crowd->stream);
	cc_nap(100 * CC_MSEC);
}

static void beside_full_streams(struct rank *rank)
{
	static const int errors[FATES] = { 0, -ECANCELED, -ECONNRESET };
	char *data = map_zeros(LARGE);
	struct sibling crowd[MAX_CROWD] = {};

	for (int i = 0; i < CROWD; i++)
		crowd[i].comm = duplicate(rank->comm);
	pass_message(rank->comm, 0, 1, 8);
	meet_all(rank);
	if (!rank->rank) {
		fill_bytes(data, LARGE, 1);
		fill_streams(rank, crowd, data);
		for (int i = 0; rank->arg == ABORTED && i < CROWD; i++) {
			CHECK_OK(collcomm_abort(crowd[i].comm));
			CHECK_EQ(-ECANCELED, collcomm_stream_synchronize(crowd[i].stream));
		}
		if (rank->arg == ABORTED)
			CHECK_OK(mprotect(data, LARGE, PROT_NONE));
		CHECK_OK(kill(rank->shared->pids[1], SIGCONT));
		/* This completes though rank 1 makes no call. */
		pass_message(rank->comm, 0, 1, 100000);
	}
	meet_all(rank);
	for (int i = 0; rank->rank && rank->arg == DESTROYED && i < CROWD; i++) {
		CHECK_OK(collcomm_destroy(crowd[i].comm));
		crowd[i].comm = NULL;
	}
	if (rank->rank)
		pass_message(rank->comm, 0, 1, 100000);
	use_every_stream(rank->comm, LARGE);
	for (int i = 0; i < CROWD; i++) {
		struct collcomm_comm *comm = crowd[i].comm;

		if (!rank->rank) {
			CHECK_EQ(errors[rank->arg], finish_stream(crowd[i].stream));
		} else if (rank->arg == STALLED) {
			memset(data, 0, LARGE);
			CHECK_OK(collcomm_recv(data, LARGE, COLLCOMM_UINT8, 0, comm, NULL));
			CHECK(has_bytes(data, LARGE, 1));
		}
		CHECK_OK(collcomm_destroy(comm));
	}
	use_every_stream(rank->comm, 1000);
}

TEST(a_stalled_aborted_or_destroyed_communicator_holds_up_no_sibling)
{
	for (enum fate fate = 0; fate < FATES; fate++)
		ASSERT_RANKS(beside_full_streams, 2, .arg = fate, .hosts = 2);
}

static void *work_on(void *comm)
{
	for (size_t bytes = 4; bytes <= (SCALED_DOWN ? LARGE / 4 : LARGE); bytes *= 4)
		use_every_stream(comm, bytes);
	return NULL;
}

static void in_threads(struct rank *rank)
{
	struct collcomm_comm *comms[3];
	pthread_t threads[3];

	for (size_t i = 0; i < ARRAY_SIZE(comms); i++)
		comms[i] = split(rank, 0, i % 2 ? -rank->rank : 0);
	for (size_t i = 0; i < ARRAY_SIZE(comms); i++)
		CHECK_OK(pthread_create(&threads[i], NULL, work_on, comms[i]));
	for (size_t i = 0; i < ARRAY_SIZE(comms); i++)
		CHECK_OK(pthread_join(threads[i], NULL) ?: collcomm_destroy(comms[i]));
}

TEST(threads_use_one_connection_at_once)
{
	ASSERT_RANKS(in_threads, 3, .hosts = 3);
}

/* Rank 0 may send and leave before rank 1 has made its part. */
static void with_short_lives(struct rank *rank)
{
	for (int round = 0; round < (SCALED_DOWN ? 6 : 60); round++) {
		struct collcomm_comm *part;
		char byte;

		CHECK_OK(collcomm_subset(rank->comm, (int[]){ 0, 1 }, 2, round, &part, NULL));
		if (!rank->rank)
			CHECK_OK(send_signal(part, 1, 0, NULL));
		if (round % 3)
			pass_message(part, 0, 1, 1000);
		if (rank->rank) {
			CHECK_OK(await_signal(part, 0, 0, NULL));
			CHECK_EQ(-ECONNRESET, round % 2 ? await_signal(part, 0, 0, NULL) :
							  collcomm_recv(&byte, 1, COLLCOMM_UINT8, 0,
									part, NULL));
			CHECK_SAYS("rank 0 destroyed its communicator");
		}
		CHECK_OK(collcomm_destroy(part));
	}
}

TEST(all_that_a_rank_sent_arrives_before_its_departure_from_a_part)
{
	ASSERT_RANKS(with_short_lives, 2, .hosts = 2);
}

enum trouble {
	DISAGREEMENT,
	REFUSAL,
	ABORT,
	LATENESS,
	DEATH,
	TROUBLES
};

static void be_troubled(struct rank *rank, struct collcomm_comm *part)
{
	static const struct {
		int err;
		const char *words;
	} outcomes[TROUBLES] = {
		{ -EPROTO, "count 1048576," },
		{ -EPROTO, "rank 2 refused" },
		{ -ECANCELED, "rank 2 called collcomm_abort()" },
		{ -ETIMEDOUT, "rank 2 did not arrive" },
		{ -ECONNRESET, "rank 2 died" },
	};
	bool culprit = collcomm_rank(part) == 2;

	if (culprit && rank->arg == REFUSAL)
		CHECK_EQ(-EINVAL, collcomm_allreduce(NULL, NULL, 1, 0, 0, part, NULL));
	if (culprit && rank->arg == ABORT)
		CHECK_OK(collcomm_abort(part));
	if (culprit && rank->arg == DEATH)
		raise(SIGKILL);
	/* It could otherwise complete the call, with what the others had sent. */
	if (culprit && rank->arg == LATENESS)
		EVENTUALLY(collcomm_status(part));
	if (culprit && rank->arg != DISAGREEMENT)
		await_flag(rank, 0);
	if (rank->arg == LATENESS && !collcomm_rank(part))
		CHECK_OK(collcomm_set_timeout(part, 500));
	CHECK_EQ(outcomes[rank->arg].err,
		 try_sum(part, culprit && rank->arg == DISAGREEMENT ? 4 * CC_MIB : 8, 0));
	CHECK_SAYS(outcomes[rank->arg].words);
	raise_flag(rank, 0);
}

/* The ranks of a part are 3 apart, and neighbours are 1 or 4 apart. */
static void with_one_part_in_trouble(struct rank *rank)
{
	struct collcomm_comm *part = split(rank, rank->rank % 3, 0);

	meet_all(rank);
	if (rank->rank % 3) {
		await_flag(rank, 0);
		use_every_stream(part, 1000);
	} else {
		be_troubled(rank, part);
	}
	CHECK_OK(collcomm_destroy(part));
}

TEST(a_part_of_no_neighbours_finds_its_failure_and_fails_no_other)
{
	for (enum trouble trouble = 0; trouble < TROUBLES; trouble++)
		ASSERT_RANKS(with_one_part_in_trouble, 9, .arg = trouble, .hosts = 9,
			     .killed = trouble == DEATH ? 1 << 6 : 0);
}

/* The odd ranks are all the neighbours that the even ones have. */
static void abort_past_stopped_ranks(struct rank *rank)
{
	struct collcomm_comm *part = split(rank, rank->rank % 2, 0);

	CHECK_OK(try_sum(part, 8, 0));
	rank->shared->pids[rank->rank] = getpid();
	meet_all(rank);
	if (!rank->rank) {
		CHECK_OK(kill(rank->shared->pids[1], SIGSTOP));
		CHECK_OK(kill(rank->shared->pids[3], SIGSTOP));
		cc_nap(100 * CC_MSEC);
		CHECK_OK(collcomm_abort(part));
		await_flag(rank, 0);
		CHECK_OK(kill(rank->shared->pids[1], SIGCONT));
		CHECK_OK(kill(rank->shared->pids[3], SIGCONT));
	} else if (rank->rank == 2) {
		int err = collcomm_set_timeout(part, 10000) ?: try_sum(part, 8, 0);

		raise_flag(rank, 0);
		CHECK_EQ(-ECANCELED, err);
	}
	meet_all(rank);
	CHECK_OK(collcomm_destroy(part));
}

TEST(stopped_ranks_do_not_keep_another_part_from_hearing_of_its_abort)
{
	ASSERT_RANKS(abort_past_stopped_ranks, 4, .hosts = 4);
}

/* Credit that came after the sender's exit would reset its socket, with data still in that. */
static void sends_and_vanishes(struct rank *rank)
{
	go_to_own_host(rank);
	meet_at(rank, "192.0.2.1:4000");
	join_hosts(rank, 2);
	meet_all(rank);
	WRITE_ONCE(weather->delay, 2 * CC_MSEC);
	for (int i = 0; i < rank->arg; i++)
		pass_message(rank->comm, 0, 1, 2000000 / rank->arg);
	if (!rank->rank)
		_exit(0);
}

TEST(a_sender_that_needed_credit_may_exit_at_once)
{
	NEED_NETWORK(2, IPV4);
	for (int messages = 1; messages <= 25; messages *= 5) {
		*weather = (struct weather){};
		ASSERT_ON_NETWORK(sends_and_vanishes, 2, .arg = messages);
	}
}

TEST_HARNESS_MAIN
