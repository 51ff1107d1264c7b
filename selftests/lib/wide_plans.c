// SPDX-License-Identifier: GPL-2.0
/* The checker proves every wide algorithm and rejects broken ones. The table keeps its rules. */
#include "support/harness.h"
#include "support/ranks.h"

#include "base/error.h"
#include "plan/wide_check.h"
#include "plan/wide_model.h"

static const struct cc_shape allreduce = { CC_PATTERN_ALLREDUCE, 0 };

static struct cc_topology even_hosts(unsigned int nhosts, unsigned int each)
{
	static uint32_t keys[CC_WIDE_MAX_RANKS];
	struct cc_topology topology;

	for (unsigned int rank = 0; rank < nhosts * each; rank++)
		keys[rank] = rank / each;
	CHECK_OK(cc_topology_make(&topology, keys, nhosts * each, true));
	return topology;
}

static struct cc_topology scattered_hosts(unsigned int nranks, unsigned int most_hosts,
					  unsigned int seed)
{
	static uint32_t keys[CC_WIDE_MAX_RANKS];
	struct cc_topology topology;

	for (unsigned int rank = 0; rank < nranks; rank++)
		keys[rank] = rand_r(&seed) % most_hosts;
	CHECK_OK(cc_topology_make(&topology, keys, nranks, true));
	return topology;
}

static struct cc_wide_plan *reserve_all(const struct cc_topology *topology)
{
	struct cc_wide_plan *plans = calloc(topology->nranks, sizeof(*plans));

	CHECK(plans);
	for (unsigned int rank = 0; rank < topology->nranks; rank++)
		CHECK_OK(cc_wide_reserve(&plans[rank], topology, rank));
	return plans;
}

static void build_all(struct cc_wide_plan *plans, int id, struct cc_shape shape)
{
	for (struct cc_wide_plan *plan = plans; plan < plans + plans->topology->nranks; plan++) {
		cc_wide_build(plan, id, shape);
		CHECK((void *)(plan->tasks + plan->ntasks) <= (void *)plan->places);
		CHECK((char *)(plan->places + plan->nplaces) <=
		      (char *)plan->tasks + cc_wide_plan_bytes(plan));
	}
}

static void free_all(struct cc_wide_plan *plans, struct cc_topology *topology)
{
	for (unsigned int rank = 0; rank < topology->nranks; rank++)
		cc_wide_free(&plans[rank]);
	free(plans);
	cc_topology_free(topology);
}

static void prove_one(struct cc_wide_plan *plans, int id, struct cc_shape shape)
{
	build_all(plans, id, shape);
	if (cc_wide_check(plans))
		FAIL("algorithm %d, pattern %d, root %d, %u ranks in %u groups: %s", id,
		     shape.pattern, shape.root, plans->topology->nranks, plans->topology->ngroups,
		     cc_error_text());
}

/* With every root, or in a large topology with about three. */
static void prove(struct cc_topology topology)
{
	unsigned int stride = topology.nranks <= 8 ? 1 : topology.nranks / 2 - 1;
	struct cc_wide_plan *plans = reserve_all(&topology);

	for (int id = 0; id < CC_WIDE_ALGORITHMS; id++) {
		for (int pattern = 0; pattern < CC_PATTERNS; pattern++) {
			struct cc_shape shape = { pattern, 0 };
			bool rooted = cc_has(shape, CC_ROOT_SENDS | CC_ROOT_RECEIVES);

			while (cc_wide_serves(id, pattern) && shape.root < topology.nranks) {
				prove_one(plans, id, shape);
				shape.root += rooted ? stride : topology.nranks;
			}
		}
	}
	free_all(plans, &topology);
}

TEST(groups_are_numbered_by_their_first_ranks)
{
	static const uint32_t keys[] = { 9, 4, 9, 7, 4, 9 };
	static const uint16_t members[] = { 0, 2, 5, 1, 4, 3 }, first[] = { 0, 3, 5, 6 };
	struct cc_topology topology;

	ASSERT_EQ(0, cc_topology_make(&topology, keys, ARRAY_SIZE(keys), true));
	ASSERT_EQ(3, topology.ngroups);
	EXPECT_EQ(0, memcmp(members, topology.members, sizeof(members)));
	EXPECT_EQ(0, memcmp(first, topology.first, sizeof(first)));
	cc_topology_free(&topology);
}

TEST(every_algorithm_is_right_on_even_hosts)
{
	for (unsigned int nhosts = 1; nhosts <= (SCALED_DOWN ? 7 : 13); nhosts++)
		for (unsigned int each = 1; each <= (SCALED_DOWN ? 3 : 4); each++)
			prove(even_hosts(nhosts, each));
	prove(even_hosts(1, 23));
	if (!SCALED_DOWN)
		prove(even_hosts(80, 1));
}

TEST(every_algorithm_is_right_on_uneven_scattered_hosts)
{
	for (unsigned int nranks = 2; nranks <= (SCALED_DOWN ? 14 : 36); nranks++)
		for (unsigned int most_hosts = 2; most_hosts <= nranks;
		     most_hosts += most_hosts / 2)
			prove(scattered_hosts(nranks, most_hosts, nranks * most_hosts));
}

TEST(the_most_ranks_are_checked_or_refused_within_the_limit)
{
	struct cc_topology topology = even_hosts(CC_WIDE_MAX_RANKS / 8, 8);
	struct cc_shape gather = { CC_PATTERN_GATHER, 1234 };

	EXPECT_EQ(0, cc_wide_check_algorithm(&topology, CC_WIDE_HIERARCHICAL_DOUBLING, allreduce));
	EXPECT_EQ(0, cc_wide_check_algorithm(&topology, CC_WIDE_TREE, gather));
	if (!SCALED_DOWN) {
		EXPECT_EQ(-E2BIG, cc_wide_check_algorithm(&topology, CC_WIDE_RING, allreduce));
		CHECK_SAYS("1536 MiB");
	}
	cc_topology_free(&topology);
}

static struct cc_wide_task *find_task(struct cc_wide_plan *plan, enum cc_wide_kind kind,
				      unsigned int nth)
{
	for (struct cc_wide_task *task = plan->tasks; task < plan->tasks + plan->ntasks; task++)
		if (task->kind == kind && !nth--)
			return task;
	FAIL("there is no such task");
}

static struct cc_wide_place *places_of(struct cc_wide_plan *plan, enum cc_wide_kind kind,
				       unsigned int nth)
{
	return plan->places + find_task(plan, kind, nth)->first;
}

static void swap_sources(struct cc_wide_plan *plan)
{
	struct cc_wide_place *sources = places_of(plan, CC_WIDE_FOLD, 0), first = sources[0];

	sources[0] = sources[1];
	sources[1] = first;
}

static void repeat_a_source(struct cc_wide_plan *plan)
{
	struct cc_wide_place *sources = places_of(plan, CC_WIDE_FOLD, 0);

	sources[1] = sources[0];
}

static void forget_final(struct cc_wide_plan *plan)
{
	find_task(plan, CC_WIDE_FOLD, 0)->final = false;
}

static void forget_raw(struct cc_wide_plan *plan)
{
	find_task(plan, CC_WIDE_FOLD, 0)->raw = false;
}

static void send_less(struct cc_wide_plan *plan)
{
	find_task(plan, CC_WIDE_SEND, 0)->nchunks--;
}

static void send_before_receiving(struct cc_wide_plan *plan)
{
	find_task(plan, CC_WIDE_SEND, 0)->ends_step = true;
}

static void send_unwritten_scratch(struct cc_wide_plan *plan)
{
	*places_of(plan, CC_WIDE_SEND, 0) = (struct cc_wide_place){ CC_SLOT, 0 };
}

static void receive_over_the_input(struct cc_wide_plan *plan)
{
	places_of(plan, CC_WIDE_RECEIVE, 0)->space = CC_OUTPUT;
}

static void receive_into_the_input(struct cc_wide_plan *plan)
{
	places_of(plan, CC_WIDE_RECEIVE, 0)->space = CC_INPUT;
}

static void receive_past_scratch(struct cc_wide_plan *plan)
{
	places_of(plan, CC_WIDE_RECEIVE, 0)->index = plan->scratch_chunks;
}

/* The ring's partial sums go to the output, which in place is the rank's own block. */
static void fold_over_the_input(struct cc_wide_plan *plan)
{
	places_of(plan, CC_WIDE_FOLD, 0)[2] = (struct cc_wide_place){ CC_OUTPUT, 0 };
	*places_of(plan, CC_WIDE_SEND, 1) = (struct cc_wide_place){ CC_OUTPUT, 0 };
	places_of(plan, CC_WIDE_FOLD, 1)[1].index = plan->rank;
}

static void send_the_wrong_block(struct cc_wide_plan *plan)
{
	places_of(plan, CC_WIDE_SEND, 0)->index = plan->rank;
}

static void split_a_message(struct cc_wide_plan *plan)
{
	find_task(plan, CC_WIDE_SEND, 2)->peer = find_task(plan, CC_WIDE_SEND, 0)->peer;
}

static void skip_the_reply(struct cc_wide_plan *plan)
{
	plan->ntasks = plan->rank ? 1 : plan->topology->nranks - 1;
	plan->tasks[plan->ntasks - 1].ends_step = true;
	if (!plan->rank)
		plan->tasks[plan->ntasks++] = plan->tasks[2 * (size_t)(plan->topology->nranks - 1)];
}

static void take_more_scratch(struct cc_wide_plan *plan)
{
	plan->scratch_chunks++;
}

static const struct {
	void (*damage)(struct cc_wide_plan *plan);
	const char *fault;
	enum cc_wide_algorithm_id id;
	enum cc_pattern pattern;
	bool on_all_ranks;
} damages[] = {
	{ swap_sources, "rank order", .id = CC_WIDE_DIRECT },
	{ swap_sources, "other bits", .id = CC_WIDE_RECURSIVE_DOUBLING },
	{ repeat_a_source, "is wrong", .id = CC_WIDE_RING },
	{ forget_final, "not final", .id = CC_WIDE_TWO_SHOT },
	{ forget_raw, "raw", .id = CC_WIDE_TWO_SHOT },
	{ send_less, "differs in size", .id = CC_WIDE_HALVING_DOUBLING },
	{ send_before_receiving, "deadlock", .id = CC_WIDE_RING, .on_all_ranks = true },
	{ send_unwritten_scratch, "not been written", .id = CC_WIDE_RING },
	{ receive_over_the_input, "overlaps", .id = CC_WIDE_RECURSIVE_DOUBLING },
	{ receive_into_the_input, "writes to the input", .id = CC_WIDE_RING },
	{ receive_past_scratch, "does not have", .id = CC_WIDE_RING },
	{ fold_over_the_input, "overwritten", .id = CC_WIDE_RING, CC_PATTERN_REDUCE_SCATTER },
	{ send_the_wrong_block, "is wrong", .id = CC_WIDE_DIRECT, CC_PATTERN_ALLTOALL },
	{ split_a_message, "two parts", .id = CC_WIDE_DIRECT },
	{ skip_the_reply, "has begun", .id = CC_WIDE_DIRECT, CC_PATTERN_GATHER, true },
	{ take_more_scratch, "slice differently", .id = CC_WIDE_RING },
};

TEST(broken_plans_are_rejected)
{
	struct cc_topology topology = even_hosts(2, 2);
	struct cc_wide_plan *plans = reserve_all(&topology);

	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		prove_one(plans, damages[i].id, (struct cc_shape){ damages[i].pattern, 0 });
		for (unsigned int rank = 0; rank < topology.nranks; rank++)
			if (rank == 1 || damages[i].on_all_ranks)
				damages[i].damage(&plans[rank]);
		EXPECT_EQ(-EPROTO, cc_wide_check(plans)) TH_LOG("damage %zu", i);
		CHECK_SAYS(damages[i].fault);
	}
	free_all(plans, &topology);
}

static void check_slices(const struct cc_wide_plan *plan)
{
	for (size_t count = 0; count < (size_t)1 << 48; count = 37 * count + 1) {
		for (unsigned int shift = 0; shift <= 3; shift += 3) {
			struct cc_slicing slicing = cc_wide_slice(plan, count, shift, 2);

			CHECK(slicing.rounds >= 1);
			CHECK(2 * slicing.rounds * plan->nchunks * slicing.chunk >= count);
			CHECK(plan->scratch_chunks * slicing.chunk << shift <=
			      CC_WIDE_SCRATCH_BYTES);
		}
	}
}

TEST(slices_cover_the_count_and_fit_scratch)
{
	for (unsigned int nhosts = 1; nhosts <= CC_WIDE_MAX_RANKS / 2; nhosts = 5 * nhosts + 3) {
		struct cc_topology topology = even_hosts(nhosts, 2);
		struct cc_wide_plan plan = { .topology = &topology };

		for (int i = 0; i < CC_WIDE_ALGORITHMS * CC_PATTERNS; i++) {
			if (!cc_wide_serves(i / CC_PATTERNS, i % CC_PATTERNS))
				continue;
			cc_wide_build(&plan, i / CC_PATTERNS,
				      (struct cc_shape){ i % CC_PATTERNS, 0 });
			check_slices(&plan);
		}
		cc_topology_free(&topology);
	}
}

struct setting {
	enum cc_medium medium;
	const char *forced;
	bool deterministic;
};

static void check_choice(struct setting setting, int pattern, int arithmetic,
			 struct cc_choice choice)
{
	bool forced = setting.forced && pattern == CC_PATTERN_ALLREDUCE;
	bool exact = arithmetic >= CC_HALVES || (arithmetic && setting.deterministic);
	const struct cc_algorithm *algorithm;

	if (forced && exact && !strstr(setting.forced, "-shot"))
		forced = false;
	if (setting.medium == CC_MEDIUM_MEMORY) {
		forced = forced && !strcmp(setting.forced, "hierarchical");
		if (!forced && choice.algorithm == CC_WIDE_ALGORITHMS)
			return;
		CHECK(forced ||
		      (!setting.forced && pattern == CC_PATTERN_ALLREDUCE && !arithmetic));
	}
	CHECK(choice.algorithm < CC_WIDE_ALGORITHMS && cc_wide_serves(choice.algorithm, pattern));
	CHECK(choice.nplanes >= 1 && choice.nplanes <= CC_MAX_PLANES);
	algorithm = &cc_wide_algorithms[choice.algorithm].common;
	CHECK(!forced || !strcmp(algorithm->name, setting.forced));
	CHECK(!exact || !forced || algorithm->ordered);
	CHECK(!arithmetic || forced || algorithm->ordered ||
	      !cc_has((struct cc_shape){ pattern, 0 }, CC_FOLDS));
}

static void check_table(const struct cc_topology *topology, struct setting setting)
{
	struct cc_wide_table table;

	cc_wide_table_fill(&table, topology, setting.medium, setting.forced, setting.deterministic);
	for (int pattern = 0; pattern < CC_PATTERNS; pattern++)
		for (int arithmetic = 0; arithmetic < CC_ARITHMETICS; arithmetic++)
			for (int size = 0; size < CC_SIZE_CLASSES; size++)
				check_choice(setting, pattern, arithmetic,
					     table.choices[pattern][arithmetic][size]);
}

TEST(the_table_keeps_order_and_obeys_a_forced_name)
{
	static const char *const names[] = { "one-shot",	 "two-shot",	 "ring",
					     "halving-doubling", "hierarchical", "auto" };
	struct cc_topology topologies[] = { even_hosts(2, 1), scattered_hosts(70, 5, 1) };

	for (size_t i = 0; i < ARRAY_SIZE(topologies); i++) {
		for (int medium = CC_MEDIUM_MEMORY; medium <= CC_MEDIUM_RDMA; medium++) {
			topologies[i].networked = medium != CC_MEDIUM_MEMORY;
			for (size_t n = 0; n < 2 * ARRAY_SIZE(names); n++)
				check_table(&topologies[i],
					    (struct setting){ medium,
							      cc_algorithm_name(names[n / 2]),
							      n % 2 });
		}
		cc_topology_free(&topologies[i]);
	}
	EXPECT_STREQ("hierarchical", cc_algorithm_name("Hierarchical"));
}

TEST(the_slots_ignore_a_name_that_only_wide_plans_have)
{
	struct cc_machine machine = { 4, false, 32 * CC_KIB, .l2_bytes = CC_MIB };
	struct cc_workload workloads[CC_ALGORITHMS];
	static struct cc_table usual, forced;

	for (int id = 0; id < CC_ALGORITHMS; id++)
		CHECK_OK(cc_workload_count(&workloads[id], &cc_algorithms[id], machine.nranks));
	cc_table_fill(&usual, &machine, workloads, NULL, false);
	cc_table_fill(&forced, &machine, workloads, "hierarchical", false);
	EXPECT_EQ(0, memcmp(&usual, &forced, sizeof(usual)));
}

static struct cc_choice choice_for(struct cc_topology topology, enum cc_medium medium, size_t bytes)
{
	struct cc_wide_table table;

	topology.networked = medium != CC_MEDIUM_MEMORY;
	cc_wide_table_fill(&table, &topology, medium, NULL, false);
	cc_topology_free(&topology);
	return cc_wide_find(&table, CC_PATTERN_ALLREDUCE, CC_INTEGERS, bytes);
}

static bool is_hierarchical(struct cc_choice choice)
{
	return choice.algorithm < CC_WIDE_ALGORITHMS &&
	       !strcmp(cc_wide_algorithms[choice.algorithm].common.name, "hierarchical");
}

TEST(the_model_chooses_by_size_and_topology)
{
	struct cc_choice large = choice_for(even_hosts(8, 8), CC_MEDIUM_SOCKETS, 64 * CC_MIB);

	EXPECT_TRUE(is_hierarchical(large));
	EXPECT_EQ(2, large.nplanes);
	EXPECT_EQ(CC_WIDE_DIRECT, choice_for(even_hosts(2, 1), CC_MEDIUM_SOCKETS, 8).algorithm);
	EXPECT_TRUE(is_hierarchical(choice_for(even_hosts(16, 16), CC_MEDIUM_MEMORY, CC_MIB)));
	EXPECT_EQ(CC_WIDE_ALGORITHMS,
		  choice_for(even_hosts(2, 2), CC_MEDIUM_MEMORY, CC_MIB).algorithm);
}

static void mark_peers(bool *peers, struct cc_wide_plan *plan, const struct cc_wide_table *table,
		       enum cc_pattern pattern, enum cc_arithmetic arithmetic, size_t bytes)
{
	const uint16_t *group = plan->topology->group;

	cc_wide_build(plan, cc_wide_find(table, pattern, arithmetic, bytes).algorithm,
		      (struct cc_shape){ pattern, 0 });
	for (const struct cc_wide_task *task = plan->tasks; task < plan->tasks + plan->ntasks;
	     task++)
		if (task->kind <= CC_WIDE_RECEIVE && group[task->peer] != group[plan->rank])
			peers[task->peer] = true;
}

/* The most ranks of other hosts that any rank meets, in set-up and in calls of up to @bytes. */
static unsigned int most_peers(struct cc_topology topology, enum cc_pattern pattern, size_t bytes,
			       enum cc_arithmetic arithmetic)
{
	struct cc_wide_plan *plans = reserve_all(&topology);
	struct cc_wide_table table;
	unsigned int most = 0;

	cc_wide_table_fill(&table, &topology, CC_MEDIUM_SOCKETS, NULL, false);
	for (unsigned int rank = 0; rank < topology.nranks; rank++) {
		bool peers[CC_MAX_RANKS] = {};
		unsigned int count = 0;

		mark_peers(peers, &plans[rank], &table, CC_PATTERN_ALLGATHER, CC_INTEGERS, 0);
		mark_peers(peers, &plans[rank], &table, CC_PATTERN_ALLGATHER, CC_INTEGERS, 320);
		for (size_t size = bytes; size; size /= 4)
			mark_peers(peers, &plans[rank], &table, pattern, arithmetic, size);
		for (unsigned int peer = 0; peer < topology.nranks; peer++)
			count += peers[peer];
		most = max_size(most, count);
	}
	free_all(plans, &topology);
	return most;
}

TEST(peers_grow_with_the_logarithm_of_the_hosts)
{
	for (unsigned int each = 1; each <= (SCALED_DOWN ? 1 : 2); each++) {
		EXPECT_GE(5, most_peers(even_hosts(8, each), CC_PATTERN_ALLREDUCE, 256 * CC_MIB,
					CC_INTEGERS));
		EXPECT_GE(10, most_peers(even_hosts(80, each), CC_PATTERN_ALLREDUCE, 256 * CC_MIB,
					 CC_INTEGERS));
		EXPECT_GE(7,
			  most_peers(even_hosts(80, each), CC_PATTERN_ALLREDUCE, 1024, CC_FLOATS));
		for (int pattern = 1; pattern < CC_PATTERNS; pattern++) {
			EXPECT_GE(21, most_peers(even_hosts(80, each), pattern, 64, CC_FLOATS))
			TH_LOG("pattern %d", pattern);
		}
	}
}

TEST_HARNESS_MAIN
