// SPDX-License-Identifier: GPL-2.0
/* Rank 0 is stopped in a wait, for longer than its timeout. Rank 1 does its part after that. */
#include <signal.h>

#include "support/harness.h"
#include "support/loopback.h"
#include "support/network.h"
#include "support/one_sided.h"
#include "support/side_by_side.h"

#define TIMEOUT_MS 3000
#define STOP (TIMEOUT_MS * CC_MSEC + 200 * CC_MSEC)

enum wait {
	SUM,
	QUEUED_SUM,
	MESSAGE,
	SIGNAL,
	SPLIT,
	REGISTRATION,
	INIT,
	INIT_AS_ROOT,
	INIT_AS_GUEST,
};

static void suspend_rank_0(struct rank *rank)
{
	meet_all(rank);
	if (!rank->rank)
		return;
	cc_nap(200 * CC_MSEC);
	stop_process(rank->shared->pids[0]);
	cc_nap(STOP);
	CHECK_OK(kill(rank->shared->pids[0], SIGCONT));
	cc_nap(200 * CC_MSEC);
}

static void in_init(struct rank *rank)
{
	if (rank->arg != INIT)
		meet_at(rank, roots_port.address);
	rank->config.root = rank->arg == INIT_AS_GUEST;
	rank->config.timeout_ms = TIMEOUT_MS;
	suspend_rank_0(rank);
	CHECK_OK(collcomm_init(&rank->comm, &rank->config));
}

static void in_a_call(struct rank *rank)
{
	struct collcomm_stream *stream = new_stream();
	struct collcomm_comm *comm = rank->comm;
	int64_t value = rank->rank + 1;

	CHECK_OK(collcomm_set_timeout(comm, TIMEOUT_MS));
	suspend_rank_0(rank);
	if (rank->arg == SUM || rank->arg == QUEUED_SUM)
		CHECK_OK(add_up(&value, comm, rank->arg == SUM ? NULL : stream));
	else if (rank->arg == MESSAGE && rank->rank)
		CHECK_OK(collcomm_send(&value, 1, COLLCOMM_INT64, 0, comm, NULL));
	else if (rank->arg == MESSAGE)
		CHECK_OK(collcomm_recv(&value, 1, COLLCOMM_INT64, 1, comm, NULL));
	else if (rank->arg == SIGNAL)
		CHECK_OK(rank->rank ? send_signal(comm, 0, 0, NULL) :
				      await_signal(comm, 1, 0, NULL));
	else if (rank->arg == SPLIT)
		CHECK_OK(collcomm_destroy(duplicate(comm)));
	else
		close_area(comm, open_area(comm, 8, false));
	CHECK_OK(finish_stream(stream));
	if (rank->arg <= MESSAGE)
		CHECK_EQ(rank->arg == MESSAGE ? 2 : 3, value);
}

/* The rest of the timeout still runs out. */
static void waiting_in_vain(struct rank *rank)
{
	uint64_t start = cc_now();

	CHECK_OK(collcomm_set_timeout(rank->comm, TIMEOUT_MS));
	suspend_rank_0(rank);
	if (!rank->rank) {
		CHECK_EQ(-ETIMEDOUT, collcomm_barrier(rank->comm, NULL));
		CHECK(cc_now() - start > STOP + TIMEOUT_MS * CC_MSEC / 2);
	}
	meet_all(rank);
}

static void waiting_for_a_stopped_rank(struct rank *rank)
{
	meet_all(rank);
	if (!rank->rank) {
		stop_process(rank->shared->pids[1]);
		CHECK_OK(collcomm_set_timeout(rank->comm, TIMEOUT_MS));
		CHECK_EQ(-ETIMEDOUT, collcomm_barrier(rank->comm, NULL));
		CHECK_SAYS("rank 1 ");
		CHECK_OK(kill(rank->shared->pids[1], SIGCONT));
	}
	meet_all(rank);
}

/* Each scenario has a port of its own, which both of its ranks must know. */
static void in_init_at_a_port(struct rank *rank)
{
	if (!rank->rank) {
		roots_port = reserve_port();
		memcpy(rank->shared->gathered, &roots_port, sizeof(roots_port));
	}
	meet_all(rank);
	memcpy(&roots_port, rank->shared->gathered, sizeof(roots_port));
	in_init(rank);
}

TEST(time_spent_stopped_counts_towards_no_timeout)
{
	static const struct scenario scenarios[] = {
		{ "a sum", 0, { in_a_call, 2, .arg = SUM } },
		{ "a sum across hosts", 0, { in_a_call, 2, .arg = SUM, .hosts = 2 } },
		{ "a queued sum", 0, { in_a_call, 2, .arg = QUEUED_SUM } },
		{ "a message", 0, { in_a_call, 2, .arg = MESSAGE } },
		{ "a message across hosts", 0, { in_a_call, 2, .arg = MESSAGE, .hosts = 2 } },
		{ "a signal", 0, { in_a_call, 2, .arg = SIGNAL } },
		{ "a split", 0, { in_a_call, 2, .arg = SPLIT } },
		{ "a registration", 0, { in_a_call, 2, .arg = REGISTRATION } },
		{ "init", 0, { in_init, 2, .arg = INIT, .no_init = true } },
		{ "a root's init",
		  0,
		  { in_init_at_a_port, 2, .arg = INIT_AS_ROOT, .no_init = true, .hosts = 2 } },
		{ "a guest's init",
		  0,
		  { in_init_at_a_port, 2, .arg = INIT_AS_GUEST, .no_init = true, .hosts = 2 } },
		{ "a rank that never comes", 0, { waiting_in_vain, .nranks = 2 } },
		{ "a stopped rank is late", 0, { waiting_for_a_stopped_rank, .nranks = 2 } },
		{ "a stopped rank is late across hosts",
		  0,
		  { waiting_for_a_stopped_rank, 2, .hosts = 2 } },
	};

	prefer_tcp();
	ASSERT_TRUE(run_side_by_side(scenarios, ARRAY_SIZE(scenarios)));
}

TEST_HARNESS_MAIN
