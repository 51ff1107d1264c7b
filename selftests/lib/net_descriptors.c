// SPDX-License-Identifier: GPL-2.0
/* Ranks run out of descriptors at each point of set-up and of their first calls. */
#include <fcntl.h>
#include <sys/resource.h>

#include "support/calls.h"
#include "support/harness.h"
#include "support/loopback.h"
#include "support/network.h"
#include "support/one_sided.h"

#define NRANKS 6
#define ALL_RANKS (-1)
#define MOST_SPARE 100
/* A program holds at least these, so that the limit itself is never tiny. */
#define HELD 32
#define STEP (SCALED_DOWN ? 3 : 1)

/* Which ranks are short, of how many, and from when. */
static int victim;
static int spare;
static bool from_the_start;
/* They meet there with the key file if it is set, and else by an allgather. */
static const char *root_address;

static void leave_only_spare(const struct rank *rank)
{
	struct rlimit limit;
	int left = spare;

	if (victim != ALL_RANKS && victim != rank->rank)
		return;
	while (fcntl(HELD, F_GETFD) < 0)
		CHECK(open("/", O_PATH) >= 0);
	CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
	for (limit.rlim_cur = 0; left || fcntl(limit.rlim_cur, F_GETFD) >= 0; limit.rlim_cur++)
		left -= fcntl(limit.rlim_cur, F_GETFD) < 0;
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
}

static int use_messages(struct rank *rank)
{
	int sent = rank->rank, received[NRANKS], err;

	CHECK_OK(collcomm_group_start());
	for (int peer = 0; peer < NRANKS; peer++) {
		collcomm_send(&sent, 1, COLLCOMM_INT32, peer, rank->comm, NULL);
		collcomm_recv(&received[peer], 1, COLLCOMM_INT32, peer, rank->comm, NULL);
	}
	err = collcomm_group_end();
	for (int peer = 0; !err && peer < NRANKS; peer++)
		CHECK_EQ(peer, received[peer]);
	return err;
}

static int use_puts(struct rank *rank, char *memory)
{
	struct collcomm_window *window;
	int err = collcomm_window_register(rank->comm, memory, NRANKS, &window, 0);

	for (int peer = 0; !err && peer < NRANKS; peer++)
		err = PUT_SIGNAL(rank->comm, "a", 1, peer, window, rank->rank);
	for (int peer = 0; !err && peer < NRANKS; peer++)
		err = await_signal(rank->comm, peer, 0, NULL);
	CHECK(err || !memcmp(memory, "aaaaaa", NRANKS));
	return err;
}

static int use_a_split(struct rank *rank, struct collcomm_comm **part)
{
	int err = collcomm_split(rank->comm, rank->rank < 4, 0, part, NULL);

	return err ?: collcomm_barrier(rank->comm, NULL);
}

/* A rank that waited for the timeout, or blamed a peer's death, would have another error. */
static void with_few_descriptors(struct rank *rank)
{
	struct collcomm_comm *part = NULL;
	struct rlimit usual;
	void *memory;
	int err;

	CHECK_OK(getrlimit(RLIMIT_NOFILE, &usual));
	CHECK_OK(collcomm_mem_alloc(&memory, NRANKS));
	rank->config.id = NULL;
	rank->config.address = root_address;
	if (!root_address)
		meet_on_board(rank);
	if (from_the_start)
		leave_only_spare(rank);
	err = collcomm_init(&rank->comm, &rank->config);
	if (!from_the_start)
		leave_only_spare(rank);
	/* After init, the way in which they met makes no difference. */
	if (!root_address) {
		err = err ?: try_sum(rank->comm, 100000, 1);
		err = err ?: use_messages(rank);
		err = err ?: use_puts(rank, memory);
		err = err ?: use_a_split(rank, &part);
	}
	if (err) {
		CHECK_EQ(-EMFILE, err);
		CHECK_SAYS("open files");
		raise_flag(rank, 0);
	}
	CHECK_OK(collcomm_destroy(part));
	leave(rank);
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &usual));
	CHECK_OK(collcomm_mem_free(memory));
}

/* Gives them more and more, until there are enough. */
static void sweep(int ranks, int hosts, bool in_init)
{
	struct noticeboard *shared = shared_alloc(sizeof(*shared));

	prefer_tcp();
	victim = ranks;
	from_the_start = in_init;
	for (spare = 0; !spare || shared->flags[0]; spare += STEP) {
		struct job job = { with_few_descriptors, NRANKS, .no_init = true, .hosts = hosts,
				   .shared = shared };

		*shared = (struct noticeboard){};
		if (spare > MOST_SPARE || !run_ranks(job))
			FAIL("with %d to spare", spare);
	}
	/* With none to spare it must have failed. */
	CHECK(spare > STEP);
}

TEST(all_ranks_run_out)
{
	sweep(ALL_RANKS, NRANKS, true);
}

TEST(the_rank_with_the_most_neighbours_runs_out)
{
	sweep(0, 3, true);
}

TEST(a_rank_that_only_dials_its_parent_runs_out)
{
	sweep(NRANKS - 1, 3, true);
}

static void sweep_at_a_root(int ranks)
{
	roots_port = reserve_port();
	root_address = roots_port.address;
	sweep(ranks, 3, true);
}

TEST(the_root_runs_out)
{
	sweep_at_a_root(0);
}

TEST(a_guest_of_the_root_runs_out)
{
	sweep_at_a_root(1);
}

TEST(the_root_and_all_its_guests_run_out)
{
	sweep_at_a_root(ALL_RANKS);
}

TEST(the_program_takes_a_ranks_descriptors_after_init)
{
	sweep(3, 3, false);
}

TEST(a_rank_runs_out_on_one_host)
{
	sweep(2, 1, false);
}

TEST_HARNESS_MAIN
