// SPDX-License-Identifier: GPL-2.0
/* What a rank has sent arrives, though the rank leaves at once and its network goes with it. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>

#include "support/calls.h"
#include "support/harness.h"
#include "support/network.h"
#include "support/one_sided.h"
#include "support/side_by_side.h"
#include "support/threads.h"

/* More than a receiver's socket holds. */
#define BYTES 400000
#define SLOWNESS CC_SEC

enum way_out {
	DESTROYS,
	EXITS,
};

static char data[BYTES];

/* The sender's socket must take a whole message, however the kernel would have sized it. */
static void join(struct rank *rank, int hosts)
{
	FILE *setting;

	go_to_own_host(rank);
	setting = fopen("/proc/sys/net/ipv4/tcp_wmem", "we");
	CHECK(setting);
	fputs("4096 2000000 4000000", setting);
	CHECK_OK(fclose(setting));
	meet_at(rank, "192.0.2.1:4000");
	join_hosts(rank, hosts);
}

static void send_to(struct rank *rank, int peer, size_t bytes)
{
	fill_bytes(data, bytes, rank->rank);
	CHECK_OK(collcomm_send(data, bytes, COLLCOMM_UINT8, peer, rank->comm, NULL));
}

static void receive_from(struct rank *rank, int peer, size_t bytes)
{
	CHECK_OK(collcomm_recv(data, bytes, COLLCOMM_UINT8, peer, rank->comm, NULL));
	CHECK(has_bytes(data, bytes, peer));
}

static void go(struct rank *rank)
{
	if (rank->arg == DESTROYS)
		leave(rank);
	exit(0);
}

static void *end_network_with_rank_1(void *arg)
{
	struct rank *rank = arg;
	struct pollfd process = { syscall(SYS_pidfd_open, rank->shared->pids[1], 0), POLLIN, 0 };

	CHECK(process.fd >= 0);
	CHECK_EQ(1, poll(&process, 1, PATIENCE_MS));
	WRITE_ONCE(weather->cut_off, 1 << 1);
	return NULL;
}

/* Rank 1 never reads what rank 0 has sent it, so its kernel answers a close with a reset. */
static void to_a_slow_receiver(struct rank *rank)
{
	pthread_t thread;

	join(rank, 2);
	if (!rank->rank)
		send_to(rank, 1, 8);
	meet_all(rank);
	if (rank->rank) {
		send_to(rank, 0, BYTES);
		go(rank);
	}
	CHECK_OK(pthread_create(&thread, NULL, end_network_with_rank_1, rank));
	cc_nap(SLOWNESS);
	receive_from(rank, 1, BYTES);
	CHECK_OK(pthread_join(thread, NULL));
}

/* The data has left the sender's socket, but is lost on its way. */
static void over_a_link_that_is_out(struct rank *rank)
{
	pthread_t thread;

	join(rank, 2);
	if (rank->rank)
		send_to(rank, 0, 8);
	else
		receive_from(rank, 1, 8);
	meet_all(rank);
	if (rank->rank) {
		WRITE_ONCE(weather->cut_off, 1 << 1);
		send_to(rank, 0, 1000);
		raise_flag(rank, 0);
		go(rank);
	}
	await_flag(rank, 0);
	cc_nap(SLOWNESS / 2);
	WRITE_ONCE(weather->cut_off, 0);
	CHECK_OK(pthread_create(&thread, NULL, end_network_with_rank_1, rank));
	CHECK_OK(pthread_join(thread, NULL));
	receive_from(rank, 1, 1000);
}

/* One that merely makes no call would set the data aside. */
static void to_a_receiver_that_is_stopped(struct rank *rank)
{
	join(rank, 2);
	if (!rank->rank) {
		await_flag(rank, 0);
		return;
	}
	stop_process(rank->shared->pids[0]);
	send_to(rank, 0, BYTES);
	CHECK_OK(collcomm_set_timeout(rank->comm, 1000));
	CHECK_EQ(-ETIMEDOUT, collcomm_destroy(rank->comm));
	CHECK_SAYS("rank 0 did not take");
	rank->comm = NULL;
	raise_flag(rank, 0);
	kill(rank->shared->pids[0], SIGCONT);
}

/* With no timeout, these would hang if a rank that leaves held up the one that it waits for. */
static void to_each_other(struct rank *rank)
{
	join(rank, 2);
	send_to(rank, !rank->rank, BYTES);
	meet_all(rank);
	CHECK_OK(collcomm_set_timeout(rank->comm, -1));
	go(rank);
}

static void to_a_receiver_that_dies(struct rank *rank)
{
	join(rank, 2);
	if (rank->rank)
		send_to(rank, 0, BYTES);
	meet_all(rank);
	CHECK_OK(collcomm_set_timeout(rank->comm, -1));
	if (rank->rank)
		go(rank);
	kill_self_after(rank, SLOWNESS / 2);
	pause();
}

static void to_a_receiver_that_waits_for_more(struct rank *rank)
{
	join(rank, 2);
	if (rank->rank == 1)
		send_to(rank, 0, BYTES);
	meet_all(rank);
	if (rank->rank == 1) {
		CHECK_OK(collcomm_set_timeout(rank->comm, -1));
		go(rank);
	}
	/* With four ranks, the one that waits for rank 1 shares its host. */
	if (rank->nranks == 2)
		CHECK_EQ(-ECONNRESET, collcomm_barrier(rank->comm, NULL));
	else
		CHECK_EQ(-ECONNRESET, await_signal(rank->comm, rank->rank == 3 ? 1 : 3, 0, NULL));
	CHECK_SAYS(rank->arg == EXITS ? "rank 1 died or exited" : "rank 1 ");
}

static bool passes_when_rank_1(enum way_out way)
{
	const struct scenario scenarios[] = {
		{ "a slow receiver", 2, { to_a_slow_receiver, 2, .arg = way } },
		{ "a link that is out", 2, { over_a_link_that_is_out, 2, .arg = way } },
		{ "two that leave", 2, { to_each_other, 2, .arg = way } },
		{ "a receiver that dies",
		  2,
		  { to_a_receiver_that_dies, 2, .arg = way, .killed = 1 << 0 } },
		{ "a waiting receiver", 2, { to_a_receiver_that_waits_for_more, 2, .arg = way } },
		{ "a rank of the same host that waits",
		  2,
		  { to_a_receiver_that_waits_for_more, 4, .arg = way } },
		{ "a receiver that is stopped", 2, { to_a_receiver_that_is_stopped, .nranks = 2 } },
	};

	/* Only destroy can return the error of the last. */
	return run_side_by_side(scenarios, ARRAY_SIZE(scenarios) - (way == EXITS));
}

TEST(destroy_waits_until_the_receiver_has_the_data_or_never_will)
{
	if (!can_build_network())
		SKIP(return, "this user may not make namespaces with TUN devices");
	ASSERT_TRUE(passes_when_rank_1(DESTROYS));
}

TEST(an_exit_without_destroy_waits_likewise)
{
	if (!can_build_network())
		SKIP(return, "this user may not make namespaces with TUN devices");
	ASSERT_TRUE(passes_when_rank_1(EXITS));
}

TEST_HARNESS_MAIN
