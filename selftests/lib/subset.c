// SPDX-License-Identifier: GPL-2.0
/* collcomm_subset(). */
#include <pthread.h>

#include "support/calls.h"
#include "support/harness.h"
#include "support/transfers.h"

#define RANKS 5
#define BRIEFLY_MS 300

RANKS_FIXTURE(ranks);

/* @members are the parent's ranks, as digits. */
static int try_subset(struct collcomm_comm *comm, const char *members, uint64_t tag,
		      struct collcomm_comm **part, const struct collcomm_config *config)
{
	int ranks[RANKS], count = 0, err;

	for (; members[count]; count++)
		ranks[count] = members[count] - '0';
	*part = comm;
	err = collcomm_subset(comm, ranks, count, tag, part, config);
	CHECK_EQ(!!err, !*part);
	return err;
}

static void check_members(struct rank *rank, struct collcomm_comm *part, const char *members)
{
	char mine = '0' + rank->rank, all[RANKS + 1] = "";

	CHECK_EQ(mine, members[collcomm_rank(part)]);
	CHECK_OK(collcomm_allgather(&mine, all, 1, COLLCOMM_INT8, part, NULL));
	CHECK_OK(strcmp(all, members));
	CHECK_OK(try_sum(part, 40000, members[0]));
}

/* Does nothing on a rank that is no member. */
static void use_subset(struct rank *rank, const char *members, uint64_t tag)
{
	struct collcomm_comm *part;

	if (!strchr(members, '0' + rank->rank))
		return;
	CHECK_OK(try_subset(rank->comm, members, tag, &part, NULL));
	check_members(rank, part, members);
	CHECK_OK(collcomm_destroy(part));
}

static void choose(struct rank *rank)
{
	static const char *const lists[] = {
		"01", "32", "4", "43210", "01", "10", "204", "13", "01"
	};

	for (int round = 0; round < 3; round++)
		for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
			use_subset(rank, lists[i], 7);
	CHECK_EQ(0, stats_of(rank->comm).calls);
	check_members(rank, rank->comm, "01234");
}

TEST_F(ranks, members_alone_make_it_and_one_tag_serves_many_lists)
{
	set_variable("COLLCOMM_WRAP_AFTER", 2);
	ASSERT_RANKS(choose, RANKS, .threads = variant->threads);
}

TEST(members_may_be_on_several_hosts)
{
	for (int hosts = 2; hosts <= 3; hosts++)
		ASSERT_RANKS(choose, RANKS, .hosts = hosts);
}

static void nest(struct rank *rank)
{
	struct collcomm_comm *outer, *inner;

	if (rank->rank == 2)
		return;
	CHECK_OK(try_subset(rank->comm, "3104", 0, &outer, NULL));
	meet_all(&(struct rank){ .nranks = 4, .shared = rank->shared });
	CHECK_OK(collcomm_destroy(rank->comm));
	rank->comm = outer;
	if (rank->rank == 1)
		return;
	CHECK_OK(try_subset(outer, "230", 0, &inner, NULL));
	check_members(rank, inner, "043");
	CHECK_OK(collcomm_destroy(outer));
	check_members(rank, inner, "043");
	rank->comm = inner;
}

TEST_F(ranks, it_outlives_its_parent_and_needs_no_rank_but_its_own)
{
	ASSERT_RANKS(nest, RANKS, .threads = variant->threads);
}

struct caller {
	struct rank *rank;
	uint64_t tag;
	pthread_t thread;
};

static void *call_repeatedly(void *arg)
{
	static const char *const lists[] = { "012", "210", "02", "012" };
	struct caller *caller = arg;

	for (int round = 0; round < 5; round++)
		use_subset(caller->rank, lists[caller->tag], caller->tag);
	return NULL;
}

static void overlap(struct rank *rank)
{
	struct caller callers[4];

	for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
		callers[i] = (struct caller){ rank, .tag = i };
		CHECK_OK(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]));
	}
	for (int round = 0; round < 20; round++)
		check_members(rank, rank->comm, "012");
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		CHECK_OK(pthread_join(callers[i].thread, NULL));
}

TEST_F(ranks, threads_make_several_at_once_beside_the_parents_collectives)
{
	ASSERT_RANKS(overlap, 3, .threads = variant->threads);
}

static void be_busy_elsewhere(struct rank *rank)
{
	if (rank->rank == 2)
		cc_nap(BRIEFLY_MS * CC_MSEC);
	use_subset(rank, "12", 0);
	use_subset(rank, "01", 0);
}

TEST(a_member_that_is_in_another_subset_of_the_same_tag_is_only_late)
{
	ASSERT_RANKS(be_busy_elsewhere, .nranks = 3);
}

static void disagree(struct rank *rank)
{
	static const char *const lists[][2] = { { "01", "10" }, { "01", "012" }, { "201", "01" } };
	struct collcomm_comm *part;

	for (size_t i = 0; rank->rank < 2 && i < ARRAY_SIZE(lists); i++) {
		CHECK_EQ(-EPROTO, try_subset(rank->comm, lists[i][rank->rank], i, &part, NULL));
		CHECK_SAYS("different lists");
	}
	meet_all(rank);
	use_subset(rank, "01", 9);
	check_members(rank, rank->comm, "012");
}

TEST_F(ranks, lists_that_disagree_are_an_error_and_spare_the_parent)
{
	ASSERT_RANKS(disagree, 3, .threads = variant->threads, .hosts = 1);
}

static void differ(struct rank *rank)
{
	struct collcomm_config config = COLLCOMM_CONFIG_INIT;
	struct collcomm_comm *part;

	config.deterministic = rank->rank == 1;
	CHECK_EQ(-EPROTO, try_subset(rank->comm, "012", 0, &part, &config));
	CHECK_SAYS("deterministic");
	use_subset(rank, "012", 0);
}

TEST(configs_that_disagree_are_an_error)
{
	ASSERT_RANKS(differ, .nranks = 3);
}

static void refuse_config(struct rank *rank)
{
	struct collcomm_config config = COLLCOMM_CONFIG_INIT;
	struct collcomm_comm *part;

	for (int refuser = 0; refuser < 3; refuser++) {
		config.deterministic = rank->rank == refuser ? 2 : 0;
		CHECK_EQ(rank->rank == refuser ? -EINVAL : -EPROTO,
			 try_subset(rank->comm, "012", 0, &part, &config));
		use_subset(rank, "012", 0);
	}
}

TEST(a_refused_config_takes_its_turn_and_the_others_hear)
{
	ASSERT_RANKS(refuse_config, 3, .hosts = 1);
}

/* A rank keeps word of only 256 failures. */
static void refuse_often(struct rank *rank)
{
	struct collcomm_comm *part;

	for (int tag = 0; !rank->rank && tag < 300; tag++)
		CHECK_EQ(-EINVAL, collcomm_subset(rank->comm, (int[]){ 0, 1 }, 2, tag, NULL, NULL));
	meet_all(rank);
	CHECK_OK(collcomm_set_timeout(rank->comm, 10 * BRIEFLY_MS));
	for (int tag = 100; rank->rank && tag < 300; tag += 66)
		CHECK_EQ(-EPROTO, try_subset(rank->comm, "01", tag, &part, NULL));
	meet_all(rank);
}

TEST(a_latecomer_hears_of_the_latest_failures_however_many_came_before)
{
	ASSERT_RANKS(refuse_often, 2, .hosts = 1);
}

static void refuse_lists(struct rank *rank)
{
	struct collcomm_comm *comm = rank->comm, *part = comm;
	int me = rank->rank;

	CHECK_REFUSED(collcomm_subset(NULL, &me, 1, 0, &part, NULL), "comm is NULL");
	CHECK(!part);
	CHECK_REFUSED(collcomm_subset(comm, NULL, 1, 0, &part, NULL), "ranks is NULL");
	CHECK_REFUSED(collcomm_subset(comm, &me, 1, 0, NULL, NULL), "part is NULL");
	CHECK_REFUSED(collcomm_subset(comm, &me, 0, 0, &part, NULL), "nranks is 0");
	CHECK_REFUSED(collcomm_subset(comm, &me, 3, 0, &part, NULL), "the parent's 2");
	CHECK_REFUSED(collcomm_subset(comm, (int[]){ me, 2 }, 2, 0, &part, NULL), "ranks[1] is 2");
	CHECK_REFUSED(collcomm_subset(comm, (int[]){ -1, me }, 2, 0, &part, NULL),
		      "ranks[0] is -1");
	CHECK_REFUSED(collcomm_subset(comm, (int[]){ me, me }, 2, 0, &part, NULL), "twice");
	CHECK_REFUSED(collcomm_subset(comm, (int[]){ !me }, 1, 0, &part, NULL), "leaves out this");
	CHECK_OK(collcomm_group_start());
	CHECK_REFUSED(collcomm_subset(comm, &me, 1, 0, &part, NULL), "group");
	CHECK_OK(collcomm_group_end());
	use_subset(rank, "10", 0);
}

TEST(bad_lists_are_refused)
{
	ASSERT_RANKS(refuse_lists, .nranks = 2);
}

static void *wait_for_rank_1(void *arg)
{
	use_subset(arg, "01", 5);
	return NULL;
}

static void tell_of_waiting(void *arg)
{
	raise_flag(arg, 0);
}

static void share_a_tag(struct rank *rank)
{
	struct collcomm_comm *part;
	pthread_t thread;

	if (rank->rank) {
		await_flag(rank, 1);
		wait_for_rank_1(rank);
		return;
	}
	CHECK_OK(collcomm_set_idle_hook(rank->comm, tell_of_waiting, rank));
	CHECK_OK(pthread_create(&thread, NULL, wait_for_rank_1, rank));
	await_flag(rank, 0);
	CHECK_REFUSED(try_subset(rank->comm, "0", 5, &part, NULL), "different tags");
	raise_flag(rank, 1);
	CHECK_OK(pthread_join(thread, NULL));
}

TEST(it_runs_the_parents_idle_hook_and_calls_that_overlap_need_different_tags)
{
	ASSERT_RANKS(share_a_tag, .nranks = 2);
}

static void stay_away(struct rank *rank)
{
	struct collcomm_comm *part;
	char words[32];

	sprintf(words, "rank %ld did not join", rank->arg);
	if (rank->rank != rank->arg) {
		CHECK_OK(collcomm_set_timeout(rank->comm,
					      rank->rank == 1 ? BRIEFLY_MS : PATIENCE_MS));
		CHECK_EQ(-ETIMEDOUT, try_subset(rank->comm, "012", 0, &part, NULL));
		if (rank->rank == 1)
			CHECK_SAYS(words);
		CHECK_OK(collcomm_set_timeout(rank->comm, PATIENCE_MS));
	}
	meet_all(rank);
	/* It hears at once, and all have then made as many calls. */
	if (rank->rank == rank->arg)
		CHECK_EQ(-ETIMEDOUT, try_subset(rank->comm, "012", 0, &part, NULL));
	use_subset(rank, "012", 0);
}

TEST(a_member_that_does_not_come_is_named_and_the_call_can_be_made_again)
{
	ASSERT_RANKS(stay_away, 3, .arg = 0, .hosts = 1);
	ASSERT_RANKS(stay_away, 3, .arg = 2, .hosts = 1);
}

enum ending {
	DIES,
	DESTROYS,
	ABORTS,
	ENDINGS
};

static void end_instead(struct rank *rank)
{
	int ending = rank->arg % ENDINGS, absentee = rank->arg / ENDINGS;
	struct collcomm_comm *part;
	char words[32];

	meet_all(rank);
	if (rank->rank == absentee) {
		cc_nap(50 * CC_MSEC);
		WRITE_ONCE(rank->shared->time, cc_now());
		if (ending == DIES)
			raise(SIGKILL);
		if (ending == ABORTS)
			CHECK_OK(collcomm_abort(rank->comm));
		return;
	}
	CHECK_EQ(ending == ABORTS ? -ECANCELED : -ECONNRESET,
		 try_subset(rank->comm, "012", 0, &part, NULL));
	CHECK(cc_now() - READ_ONCE(rank->shared->time) < CC_SEC);
	sprintf(words, "rank %d ", absentee);
	CHECK_SAYS(words);
	if (ending != ABORTS)
		use_subset(rank, absentee ? "01" : "12", 0);
}

TEST(a_death_or_an_end_of_the_parent_is_named_within_a_second)
{
	for (int absentee = 0; absentee < 3; absentee += 2)
		for (int ending = 0; ending < ENDINGS; ending++)
			ASSERT_RANKS(end_instead, 3, .arg = absentee * ENDINGS + ending,
				     .killed = (ending == DIES) << absentee, .hosts = 1);
}

TEST(so_is_one_on_another_host)
{
	for (int ending = 0; ending < ENDINGS; ending++)
		ASSERT_RANKS(end_instead, 3, .arg = 2 * ENDINGS + ending,
			     .killed = (ending == DIES) << 2, .hosts = 3);
}

TEST_HARNESS_MAIN
