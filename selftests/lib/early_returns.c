// SPDX-License-Identifier: GPL-2.0
/* A small broadcast's root, and a small reduce's other ranks, may run ahead of the rest. */
#include <string.h>

#include "support/calls.h"
#include "support/harness.h"

#define AHEAD 8
#define MOST (COLLCOMM_EARLY_RETURN_BYTES / sizeof(int32_t))

RANKS_FIXTURE(ranks);

static const size_t counts[] = { 2, 0, 8, 9, 64, 1000, MOST };

static void join(struct rank *rank, uint64_t early_returns)
{
	rank->config.early_returns = early_returns;
	CHECK_OK(collcomm_init(&rank->comm, &rank->config));
	/* Later broadcasts and reduces then begin on the path for repeated calls. */
	CHECK_OK(collcomm_broadcast(NULL, NULL, 0, COLLCOMM_INT32, 0, rank->comm, NULL));
	CHECK_OK(collcomm_reduce(NULL, NULL, 0, COLLCOMM_INT32, COLLCOMM_SUM, 0, rank->comm, NULL));
	CHECK_OK(collcomm_barrier(rank->comm, NULL));
}

/* Even calls broadcast from @root, and odd ones reduce to it. Each spoils its input at once. */
static void make(struct rank *rank, int call, int root)
{
	size_t count = counts[call / 2 % ARRAY_SIZE(counts)];
	int32_t send[MOST], recv[MOST], base = 1000 * call;
	int64_t n = rank->nranks;

	for (size_t i = 0; i < count; i++)
		send[i] = base + i + rank->rank;
	if (call % 2)
		CHECK_OK(collcomm_reduce(send, recv, count, COLLCOMM_INT32, COLLCOMM_SUM, root,
					 rank->comm, NULL));
	else
		CHECK_OK(collcomm_broadcast(send, recv, count, COLLCOMM_INT32, root, rank->comm,
					    NULL));
	explicit_bzero(send, sizeof(send));
	for (size_t i = 0; i < count && (call % 2 == 0 || rank->rank == root); i++)
		CHECK_EQ(call % 2 ? n * (base + i) + n * (n - 1) / 2 : base + i + root, recv[i]);
}

/* The argument is 0 for broadcasts, and 1 for reduces. */
static void run_ahead(struct rank *rank)
{
	bool early = (rank->rank == 1) != rank->arg;

	join(rank, AHEAD);
	if (!early)
		meet_all(rank);
	for (int i = 0; i < AHEAD; i++)
		make(rank, 2 * i + (int)rank->arg, 1);
	if (early)
		meet_all(rank);
	/* The late ranks get their data while the early ones stay outside the library. */
	meet_all(rank);
	CHECK_OK(try_sum(rank->comm, 8, 0));
}

TEST_F(ranks, ranks_run_ahead_and_their_data_arrives_without_them)
{
	for (int arg = 0; arg < 2; arg++) {
		ASSERT_RANKS(run_ahead, 2, variant->threads, arg, .no_init = true);
		ASSERT_RANKS(run_ahead, 5, variant->threads, arg, .no_init = true);
		if (variant->threads)
			continue;
		ASSERT_RANKS(run_ahead, 5, false, arg, true, .hosts = 3);
		if (!SCALED_DOWN)
			ASSERT_RANKS(run_ahead, 19, false, arg, .no_init = true);
	}
}

static void pipeline(struct rank *rank)
{
	join(rank, rank->arg);
	for (int call = 0; call < (SCALED_DOWN ? 200 : 2000); call++) {
		make(rank, call % 100 < 50 ? call : 2 * call, call / 20 % rank->nranks);
		if (mix(call, rank->rank) % 64 == 0)
			cc_nap(CC_MSEC);
	}
}

TEST_F(ranks, any_mixture_is_right_and_destroy_delivers_the_rest)
{
	ASSERT_RANKS(pipeline, 2, variant->threads, 1, .no_init = true);
	ASSERT_RANKS(pipeline, 3, variant->threads, 1024, .no_init = true);
}

/* The argument says why the root must wait: for the limit, for the size, or by default. */
static void root_waits(struct rank *rank)
{
	static int32_t data[MOST + 1];
	size_t count = rank->arg == 1 ? MOST + 1 : 1;
	struct collcomm_comm *comm;

	join(rank, rank->arg == 2 ? 0 : AHEAD);
	comm = rank->comm;
	if (rank->rank) {
		cc_nap(100 * CC_MSEC);
		WRITE_ONCE(rank->shared->flags[0], 1);
	}
	for (int i = 0; i < (rank->arg ? 1 : AHEAD + 1); i++)
		CHECK_OK(collcomm_broadcast(data, data, count, COLLCOMM_INT32, 0, comm, NULL));
	CHECK(READ_ONCE(rank->shared->flags[0]));
}

TEST(a_root_waits_past_the_limits_and_by_default)
{
	for (int arg = 0; arg < 3; arg++)
		ASSERT_RANKS(root_waits, 2, .arg = arg, .no_init = true);
}

static void disagree(struct rank *rank)
{
	struct collcomm_comm *comm;
	int32_t data[2] = {};

	join(rank, AHEAD);
	comm = rank->comm;
	if (rank->rank) {
		await_flag(rank, 0);
		CHECK_EQ(-EPROTO, collcomm_broadcast(data, data, 2, COLLCOMM_INT32, 0, comm, NULL));
		return;
	}
	CHECK_OK(collcomm_broadcast(data, data, 1, COLLCOMM_INT32, 0, comm, NULL));
	raise_flag(rank, 0);
	if (rank->arg)
		CHECK_EQ(-EPROTO, collcomm_barrier(comm, NULL));
	CHECK_EQ(-EPROTO, collcomm_destroy(comm));
	CHECK_SAYS("disagree");
	rank->comm = NULL;
}

TEST(the_verdict_comes_with_the_next_call_that_waits_and_with_destroy)
{
	for (int arg = 0; arg < 4; arg++)
		ASSERT_RANKS(disagree, 3, .arg = arg % 2, .no_init = true, .hosts = 1 + arg / 2);
}

TEST(too_many_are_refused)
{
	struct collcomm_config config = COLLCOMM_CONFIG_INIT;
	struct collcomm_comm *comm;

	config.early_returns = 1025;
	ASSERT_EQ(-EINVAL, collcomm_init(&comm, &config));
	CHECK_SAYS("early_returns is 1025");
}

TEST_HARNESS_MAIN
