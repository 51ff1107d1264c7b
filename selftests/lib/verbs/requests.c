// SPDX-License-Identifier: GPL-2.0
/*
 * Prints the work requests and bytes of calls over verbs, beside the least that their algorithms
 * need, and fails if they stray far from that. Each rank pretends to be a host.
 */
#include "support/harness.h"
#include "support/ranks.h"

#define CALLS 8
#define LARGEST (256 * CC_KIB)
/* What a ring of 64 KiB takes in one request, and returns credit for in another. */
#define REQUEST_BYTES (16 * CC_KIB)
#define CREDIT_BYTES (32 * CC_KIB)
/* A signature or a frame, and the header of each fragment. */
#define HEADER_BYTES 64
#define FRAGMENT_BYTES 24

/* For each sender in one call. */
struct cost {
	double requests, bytes;
};

struct row {
	const char *name;
	size_t bytes;
	int senders;
	struct cost least;
	void (*call)(struct rank *rank, size_t bytes);
};

static int32_t *buffer;
static struct collcomm_window *window;

static void join(struct rank *rank)
{
	setenv("COLLCOMM_TRANSPORTS", "shm,verbs", 1);
	CHECK_OK(collcomm_init(&rank->comm, &rank->config));
	CHECK(!strcmp(stats_of(rank->comm).network, "verbs"));
	CHECK_OK(collcomm_mem_alloc((void **)&buffer, LARGEST));
}

/* Of all ranks, so that receivers' credit counts too. */
static struct cost spent_so_far(struct rank *rank)
{
	struct collcomm_stats stats;
	struct cost mine, all[CC_MAX_HOST_RANKS], sum = {};

	meet_all(rank);
	stats = stats_of(rank->comm);
	mine = (struct cost){ stats.net_requests, stats.net_bytes };
	gather_on_board(&mine, all, sizeof(mine), rank);
	for (int i = 0; i < rank->nranks; i++) {
		sum.requests += all[i].requests;
		sum.bytes += all[i].bytes;
	}
	return sum;
}

static void measure(struct rank *rank, struct row row)
{
	struct cost before, cost;
	double allowed;

	/* This one opens the connections. */
	row.call(rank, row.bytes);
	before = spent_so_far(rank);
	for (int call = 0; call < CALLS; call++)
		row.call(rank, row.bytes);
	cost = spent_so_far(rank);
	cost.requests = (cost.requests - before.requests) / (CALLS * row.senders);
	cost.bytes = (cost.bytes - before.bytes) / (CALLS * row.senders);
	if (rank->rank)
		return;
	printf("# %-22s %7zu %9.2f %6.0f %8.0f %8.0f\n", row.name, row.bytes, cost.requests,
	       row.least.requests, cost.bytes, row.least.bytes);
	allowed = row.least.requests + row.least.bytes / REQUEST_BYTES +
		  row.least.bytes / CREDIT_BYTES;
	CHECK(cost.requests >= row.least.requests && cost.requests <= 1.5 * allowed);
	CHECK(cost.bytes >= row.least.bytes &&
	      cost.bytes <= row.least.bytes + HEADER_BYTES * row.least.requests +
				    FRAGMENT_BYTES * cost.requests);
}

static void print_heading(void)
{
	printf("# %-22s %7s %9s %6s %8s %8s\n", "call", "size", "requests", "least", "bytes",
	       "least");
}

static void sum(struct rank *rank, size_t bytes)
{
	CHECK_OK(collcomm_allreduce(buffer, buffer, bytes / sizeof(*buffer), COLLCOMM_INT32,
				    COLLCOMM_SUM, rank->comm, NULL));
}

/* A request for each peer, with all of the input. */
static void sum_in_one_shot(struct rank *rank)
{
	struct row row = { "AllReduce, one-shot", .senders = rank->nranks, .call = sum };
	int peers = rank->nranks - 1;

	setenv("COLLCOMM_ALGORITHM", "one-shot", 1);
	join(rank);
	for (row.bytes = 8; row.bytes <= 8 * CC_KIB; row.bytes *= 32) {
		row.least = (struct cost){ peers, peers * row.bytes };
		measure(rank, row);
	}
}

/* Twice round the ring, with a rank's share in each step. */
static void sum_round_a_ring(struct rank *rank)
{
	struct row row = { "AllReduce, ring", .senders = rank->nranks, .call = sum };
	int steps = 2 * (rank->nranks - 1);

	setenv("COLLCOMM_ALGORITHM", "ring", 1);
	join(rank);
	for (row.bytes = 4 * CC_KIB; row.bytes <= LARGEST; row.bytes *= 8) {
		size_t share = row.bytes / rank->nranks;

		row.least = (struct cost){ steps, steps * share };
		measure(rank, row);
	}
}

TEST(an_allreduce_stays_near_its_least)
{
	print_heading();
	ASSERT_RANKS(sum_in_one_shot, 4, .hosts = 4, .no_init = true);
	ASSERT_RANKS(sum_round_a_ring, 4, .hosts = 4, .no_init = true);
}

static void put_from(struct rank *rank, const void *source, size_t bytes)
{
	if (rank->rank)
		CHECK_OK(collcomm_wait_signal(1, &(struct collcomm_wait){ .count = 1 }, rank->comm,
					      NULL));
	else
		CHECK_OK(collcomm_put_signal(source, bytes, COLLCOMM_UINT8, 1, window, 0, 0, 0, 0,
					     rank->comm, NULL));
}

static void put_from_the_window(struct rank *rank, size_t bytes)
{
	put_from(rank, buffer, bytes);
}

static void put_from_elsewhere(struct rank *rank, size_t bytes)
{
	static char elsewhere[LARGEST];

	put_from(rank, elsewhere, bytes);
}

/* A write for the data, and one for the doorbell. */
static void put_and_signal(struct rank *rank)
{
	struct row row = { "put, from a window", .senders = 1, .call = put_from_the_window };

	join(rank);
	CHECK_OK(collcomm_window_register(rank->comm, buffer, LARGEST, &window, 0));
	for (row.bytes = 8; row.bytes <= LARGEST; row.bytes *= 32) {
		row.least = (struct cost){ 2, row.bytes };
		measure(rank, row);
	}
	row = (struct row){ "put, from other memory", LARGEST, 1, row.least, put_from_elsewhere };
	measure(rank, row);
	CHECK_OK(collcomm_window_deregister(rank->comm, window));
}

TEST(a_put_stays_near_its_least)
{
	print_heading();
	ASSERT_RANKS(put_and_signal, 2, .hosts = 2, .no_init = true);
}

TEST_HARNESS_MAIN
