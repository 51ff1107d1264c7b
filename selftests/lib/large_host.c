// SPDX-License-Identifier: GPL-2.0
/* As many ranks as one host takes. */
#include <string.h>

#include "support/harness.h"
#include "support/one_sided.h"
#include "support/transfers.h"

#include "base/host.h"

#define RANKS (SCALED_DOWN ? 70 : CC_MAX_HOST_RANKS)
#define MESSAGE (200 * CC_KIB)
#define SUM_COUNT (256 * CC_KIB)

/* Of what the library has mapped. Each page counts in equal parts for those that map it. */
static size_t shared_resident(void)
{
	FILE *maps = fopen("/proc/self/smaps", "re");
	bool is_ours = false;
	size_t total = 0;
	char line[512];

	CHECK(maps);
	while (fgets(line, sizeof(line), maps)) {
		if (line[strcspn(line, "-:")] == '-')
			is_ours = strstr(line, "collcomm (deleted)");
		else if (is_ours && !strncmp(line, "Pss:", 4))
			total += strtoull(line + 4, NULL, 10) * CC_KIB;
	}
	fclose(maps);
	return total;
}

static void add_up_many(struct collcomm_comm *comm, size_t count)
{
	int32_t *values = malloc(count * sizeof(*values)), n = collcomm_size(comm);

	CHECK(values);
	for (size_t i = 0; i < count; i++)
		values[i] = collcomm_rank(comm) + i;
	CHECK_OK(collcomm_allreduce(values, values, count, COLLCOMM_INT32, COLLCOMM_SUM, comm,
				    NULL));
	for (size_t i = 0; i < count; i++)
		CHECK_EQ(n * (n - 1) / 2 + n * i, values[i]);
	free(values);
}

static void pass_round(struct rank *rank)
{
	int next = (rank->rank + 1) % rank->nranks, last = (rank->rank ?: rank->nranks) - 1;
	struct area area = open_area(rank->comm, 4096, true);
	char *mine = map_zeros(2 * MESSAGE);

	fill_bytes(mine, MESSAGE, rank->rank);
	CHECK_OK(collcomm_group_start());
	CHECK_OK(collcomm_send(mine, MESSAGE, COLLCOMM_INT8, next, rank->comm, NULL));
	CHECK_OK(collcomm_recv(mine + MESSAGE, MESSAGE, COLLCOMM_INT8, last, rank->comm, NULL));
	CHECK_OK(collcomm_group_end());
	CHECK(has_bytes(mine + MESSAGE, MESSAGE, last));
	CHECK_OK(PUT_SIGNAL(rank->comm, mine, area.size, next, area.window));
	CHECK_OK(await_signal(rank->comm, last, 0, NULL));
	CHECK(has_bytes(area.memory, area.size, last));
	CHECK_EQ(area.size, stats_of(rank->comm).stored_bytes);
	close_area(rank->comm, area);
}

static void do_everything(struct rank *rank)
{
	struct collcomm_comm *part;
	size_t resident;

	add_up_many(rank->comm, 2);
	add_up_many(rank->comm, SUM_COUNT);
	pass_round(rank);
	CHECK_OK(collcomm_split(rank->comm, rank->rank % 3, -rank->rank, &part, NULL));
	add_up_many(part, 2);
	CHECK_OK(collcomm_destroy(part));
	CHECK_OK(collcomm_barrier(rank->comm, NULL));
	resident = shared_resident() + stats_of(rank->comm).private_bytes;
	rank->shared->values[rank->rank] = resident;
	CHECK(resident < 4 * CC_MIB);
	CHECK_OK(collcomm_barrier(rank->comm, NULL));

	/* All others are asleep by then. */
	if (rank->rank == 1) {
		cc_nap(300 * CC_MSEC);
		WRITE_ONCE(rank->shared->time, cc_now());
		raise(SIGKILL);
	}
	CHECK_EQ(-ECONNRESET, collcomm_barrier(rank->comm, NULL));
	CHECK(cc_now() - READ_ONCE(rank->shared->time) < CC_SEC);
	CHECK_SAYS("rank 1 died");
	/* Ranks that exit would keep the CPUs from those that have yet to hear. */
	cc_nap(CC_SEC);
}

TEST(they_communicate_in_under_4_mib_each_and_hear_of_a_death_within_a_second)
{
	struct noticeboard *shared = shared_alloc(sizeof(*shared));
	uint64_t most = 0;

	ASSERT_RANKS(do_everything, RANKS, .killed = 1 << 1, .shared = shared, .hosts = 1);
	for (int rank = 0; rank < RANKS; rank++)
		most = max_size(most, shared->values[rank]);
	printf("# %d ranks hold at most %llu KiB each\n", RANKS, (unsigned long long)most / CC_KIB);
}

static void be_too_many(struct rank *rank)
{
	struct collcomm_comm *comms[CC_MAX_HOST_RANKS + 1];

	CHECK_REFUSED(collcomm_init_all(comms, ARRAY_SIZE(comms), NULL), "512");
}

TEST(one_more_is_refused)
{
	ASSERT_RANKS(be_too_many, 1, .no_init = true);
}

TEST_HARNESS_MAIN
