// SPDX-License-Identifier: GPL-2.0
/* The checker proves every algorithm, and rejects broken ones. */
#include "support/harness.h"
#include "support/ranks.h"

#include "base/error.h"
#include "plan/builder.h"
#include "plan/check.h"
#include "plan/choice.h"

static struct cc_plan *build_all(const struct cc_algorithm *algorithm, unsigned int nranks)
{
	struct cc_plan *plans = calloc(nranks, sizeof(*plans));

	CHECK(plans);
	for (unsigned int rank = 0; rank < nranks; rank++)
		CHECK_OK(cc_plan_build(&plans[rank], algorithm, rank, nranks));
	return plans;
}

static void free_all(struct cc_plan *plans, unsigned int nranks)
{
	for (unsigned int rank = 0; rank < nranks; rank++)
		cc_plan_free(&plans[rank]);
	free(plans);
}

static struct cc_check_call call_of(const struct cc_plan *plans, unsigned int nplanes,
				    unsigned int rounds, bool in_place)
{
	const struct cc_algorithm *algorithm = plans->algorithm;

	if (plans->shape.pattern == CC_PATTERN_ALLREDUCE)
		in_place &= !algorithm->out_of_place;
	else
		in_place &= plans->shape.pattern != CC_PATTERN_ALLTOALL;
	return (struct cc_check_call){ plans, min_size(nplanes, cc_max_planes(algorithm)),
				       algorithm->path == CC_FUSED ? 1 : rounds, in_place };
}

/* Each algorithm in place and not, over several slices; with @pairs, each followed by each. */
static void prove(unsigned int nranks, bool pairs)
{
	static struct cc_check_call calls[2 * CC_ALGORITHMS * (CC_ALGORITHMS + 1)];
	struct cc_plan *plans[CC_ALGORITHMS];
	unsigned int ncalls = 0;

	for (int id = 0; id < CC_ALGORITHMS; id++) {
		plans[id] = build_all(&cc_algorithms[id], nranks);
		calls[ncalls++] = call_of(plans[id], 1, pairs ? 3 : 2, false);
		calls[ncalls++] = call_of(plans[id], CC_MAX_PLANES, pairs ? 2 : 1, true);
	}
	/* a, then a b for every later b, and round to the start: every ordered pair is adjacent. */
	for (int a = 0; pairs && a < CC_ALGORITHMS; a++) {
		for (int b = a; b < CC_ALGORITHMS; b++) {
			calls[ncalls] = call_of(plans[a], 1 + (a + b + nranks) % 2, 1, b % 2);
			ncalls++;
			if (b > a)
				calls[ncalls++] =
					call_of(plans[b], 1 + (b + nranks) / 2 % 2, 1, a % 2);
		}
	}
	calls[ncalls++] = calls[0];
	CHECK_OK(cc_check(calls, ncalls, nranks));
	for (int id = 0; id < CC_ALGORITHMS; id++)
		free_all(plans[id], nranks);
}

TEST(every_algorithm_followed_by_every_other_at_1_to_64_ranks)
{
	for (unsigned int nranks = 1; nranks <= (SCALED_DOWN ? 12 : 64); nranks++)
		prove(nranks, true);
}

TEST(every_algorithm_at_large_numbers_of_ranks)
{
	static const unsigned int counts[] = { 65, 100, 127, 128, 129, 255, 256 };

	for (size_t i = 0; i < (SCALED_DOWN ? 1 : ARRAY_SIZE(counts)); i++)
		prove(counts[i], false);
}

static struct cc_plan *build_shaped(int id, struct cc_shape shape, unsigned int nranks)
{
	struct cc_plan *plans = calloc(nranks, sizeof(*plans)), largest = cc_largest_plan(nranks);

	if (shape.pattern == CC_PATTERN_ALLREDUCE) {
		free(plans);
		return build_all(&cc_algorithms[id], nranks);
	}
	CHECK(plans);
	for (unsigned int rank = 0; rank < nranks; rank++) {
		CHECK_OK(cc_plan_reserve(&plans[rank], rank, nranks));
		cc_plan_rebuild(&plans[rank], &cc_algorithms[id], shape);
		CHECK(plans[rank].ntasks <= largest.ntasks &&
		      plans[rank].nplaces <= largest.nplaces);
	}
	return plans;
}

/* Every plan of the patterns from @first on, with roots that differ. Returns how many. */
static unsigned int build_patterns(struct cc_plan **plans, int first, unsigned int nranks)
{
	unsigned int count = 0;

	for (int pattern = first; pattern < CC_PATTERNS; pattern++) {
		for (int id = 0; id < CC_ALGORITHMS; id++) {
			struct cc_shape shape = { pattern, (count + nranks / 2) % nranks };

			if (cc_serves(&cc_algorithms[id], pattern))
				plans[count++] = build_shaped(id, shape, nranks);
		}
	}
	return count;
}

static void prove_patterns(unsigned int nranks, bool pairs)
{
	struct cc_plan *plans[CC_PATTERNS * CC_ALGORITHMS];
	unsigned int count = build_patterns(plans, !pairs, nranks), ncalls = 0;
	struct cc_check_call *calls = calloc((size_t)count * (count + 3), sizeof(*calls));

	CHECK(calls);
	for (unsigned int a = 0; a < count; a++) {
		calls[ncalls++] = call_of(plans[a], 1, nranks > 64 ? 2 : 3, false);
		calls[ncalls++] = call_of(plans[a], CC_MAX_PLANES, nranks > 64 ? 1 : 2, true);
	}
	for (unsigned int a = 0; pairs && a < count; a++) {
		for (unsigned int b = a; b < count; b++) {
			calls[ncalls++] = call_of(plans[a], 1 + (a + b + nranks) % 2, 1, b % 2);
			if (b > a)
				calls[ncalls++] =
					call_of(plans[b], 1 + (b + nranks) / 2 % 2, 1, a % 2);
		}
	}
	calls[ncalls++] = calls[0];
	CHECK_OK(cc_check(calls, ncalls, nranks));
	free(calls);
	while (count)
		free_all(plans[--count], nranks);
}

TEST(every_plan_of_every_pattern_followed_by_every_other_at_1_to_12_ranks)
{
	for (unsigned int nranks = 1; nranks <= (SCALED_DOWN ? 5 : 12); nranks++)
		prove_patterns(nranks, true);
}

TEST(every_pattern_at_larger_numbers_of_ranks)
{
	static const unsigned int counts[] = { 13, 16, 31, 33, 64, 65, 256 };

	for (size_t i = 0; i < (SCALED_DOWN ? 1 : ARRAY_SIZE(counts)); i++)
		prove_patterns(counts[i], false);
}

static int check_twice(const struct cc_plan *plans, bool in_place)
{
	unsigned int rounds = plans->algorithm->path == CC_FUSED ? 1 : 2;
	struct cc_check_call calls[2] = { { plans, 1, rounds, in_place },
					  { plans, 1, rounds, in_place } };

	return cc_check(calls, 2, plans->nranks);
}

/* Nothing in a plan is spare, so the checker must notice the loss of any one task. */
TEST(a_plan_without_any_one_task_is_rejected)
{
	struct cc_plan *all[CC_PATTERNS * CC_ALGORITHMS];
	int count = build_patterns(all, 0, 6);

	for (int id = 0; id < count; id++) {
		struct cc_plan *plans = all[id];

		ASSERT_EQ(0, check_twice(plans, false));
		for (struct cc_plan *plan = plans; plan < plans + 6; plan++) {
			for (unsigned int i = 0; i < plan->ntasks; i++) {
				struct cc_task task = plan->tasks[i];

				plan->tasks[i] = (struct cc_task){ .kind = CC_NOTIFY_RECORD };
				ASSERT_EQ(-EPROTO, check_twice(plans, false))
				TH_LOG("plan %d, rank %u, task %u", id, plan->rank, i);
				plan->tasks[i] = task;
			}
		}
		free_all(plans, 6);
	}
}

static struct cc_task *first_task(struct cc_plan *plan, enum cc_task_kind kind)
{
	struct cc_task *task = plan->tasks;

	while (task->kind != kind)
		task++;
	return task;
}

static void swap_tasks(struct cc_task *a, struct cc_task *b)
{
	struct cc_task task = *a;

	*a = *b;
	*b = task;
}

static void count_one_twice(struct cc_plan *plan)
{
	struct cc_place *sources = plan->places + first_task(plan, CC_REDUCE_INLINE)->first;

	sources[1] = sources[0];
}

static void fold_out_of_order(struct cc_plan *plan)
{
	struct cc_place *sources = plan->places + first_task(plan, CC_REDUCE_INLINE)->first;
	struct cc_place first = sources[0];

	sources[0] = sources[2];
	sources[2] = first;
}

static void leave_one_out(struct cc_plan *plan)
{
	struct cc_task *fold = first_task(plan, CC_REDUCE_INLINE);

	fold->ncrossing -= plan->rank != 0;
	fold->first++;
	fold->nsrc--;
}

static void wait_before_ringing(struct cc_plan *plan)
{
	swap_tasks(first_task(plan, CC_NOTIFY_RECORD), first_task(plan, CC_NOTIFY_WAIT));
}

static void ring_before_copying(struct cc_plan *plan)
{
	swap_tasks(first_task(plan, CC_NOTIFY_RECORD), first_task(plan, CC_MEMCPY));
}

static void drop_closing_barrier(struct cc_plan *plan)
{
	plan->ntasks -= 2;
}

static void change_nothing(struct cc_plan *plan)
{
}

TEST(each_kind_of_fault_is_named)
{
	static const struct {
		enum cc_algorithm_id id;
		void (*spoil)(struct cc_plan *plan);
		const char *words;
		bool in_place;
		bool toggle_swapping;
		bool toggle_order;
	} faults[] = {
		{ CC_TWO_SHOT, count_one_twice, .words = "input twice" },
		{ CC_TWO_SHOT, leave_one_out, .words = "3 of 4 inputs" },
		{ CC_TWO_SHOT, fold_out_of_order, .words = "rank order" },
		{ CC_RING, wait_before_ringing, .words = "deadlock" },
		{ CC_TWO_SHOT, ring_before_copying, .words = "races with a write" },
		{ CC_ONE_SHOT_ZERO_COPY, drop_closing_barrier, .words = "races with" },
		{ CC_ONE_SHOT_ZERO_COPY, change_nothing, "races with", .in_place = true },
		{ CC_ONE_SHOT_PUSHED, change_nothing, "races with", .toggle_swapping = true },
		{ CC_ONE_SHOT_SHARED, change_nothing, "races with", .toggle_swapping = true },
		{ CC_RING, change_nothing, "rank order", .toggle_order = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		struct cc_algorithm algorithm = cc_algorithms[faults[i].id];
		struct cc_plan *plans;

		algorithm.swaps ^= faults[i].toggle_swapping;
		algorithm.ordered ^= faults[i].toggle_order;
		plans = build_all(&algorithm, 4);
		for (int rank = 0; rank < 4; rank++)
			faults[i].spoil(&plans[rank]);
		EXPECT_EQ(-EPROTO, check_twice(plans, faults[i].in_place));
		EXPECT_NE(NULL, strstr(cc_error_text(), faults[i].words))
		TH_LOG("fault %zu: %s", i, cc_error_text());
		free_all(plans, 4);
	}
}

/* Changes the block of the @nth operand in @space, among all of rank 1's. */
static void expect_misplacement(enum cc_pattern pattern, enum cc_space space, int nth,
				const char *words)
{
	struct cc_plan *plans =
		build_shaped(CC_ONE_SHOT_PUSHED, (struct cc_shape){ pattern, 0 }, 4);
	struct cc_place *place = plans[1].places;

	while (place->space != space || nth--)
		place++;
	place->index ^= 2;
	CHECK(check_twice(plans, false) == -EPROTO);
	if (!strstr(cc_error_text(), words))
		FAIL("pattern %d: %s", pattern, cc_error_text());
	free_all(plans, 4);
}

TEST(a_block_in_the_wrong_place_is_named)
{
	expect_misplacement(CC_PATTERN_ALLTOALL, CC_INPUT, 0, "another rank's block");
	expect_misplacement(CC_PATTERN_REDUCE_SCATTER, CC_INPUT, 0, "different blocks");
	expect_misplacement(CC_PATTERN_ALLGATHER, CC_OUTPUT, 3, "not from rank 0");
	expect_misplacement(CC_PATTERN_BROADCAST, CC_OUTPUT, 0, "out of its reach");
}

TEST(ranks_that_fold_in_different_orders_are_rejected)
{
	struct cc_algorithm algorithm = cc_algorithms[CC_ONE_SHOT_SHARED];
	struct cc_plan *plans;

	algorithm.ordered = false;
	plans = build_all(&algorithm, 4);
	fold_out_of_order(&plans[3]);
	ASSERT_EQ(-EPROTO, check_twice(plans, false));
	ASSERT_NE(NULL, strstr(cc_error_text(), "bits may differ"));
	free_all(plans, 4);
}

TEST(slices_cover_every_count_within_their_slots)
{
	static const size_t counts[] = { 1, 63, 4096, 4097, 999983, (1ULL << 31) + 1, 1ULL << 48 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		for (size_t chunks = 1; chunks <= 512; chunks++) {
			struct cc_slicing slicing = cc_slice(counts[i], chunks, 512, 16);

			ASSERT_LE(slicing.chunk, 512);
			ASSERT_EQ(0, slicing.chunk % 16);
			ASSERT_GE(slicing.rounds * chunks * slicing.chunk, counts[i]);
			ASSERT_LT((slicing.rounds - 1) * chunks * 512, counts[i]);
		}
	}
}

static void check_options(const struct cc_options *options, size_t bytes, bool must_be_ordered)
{
	const struct cc_algorithm *staged = &cc_algorithms[options->staged.algorithm];

	CHECK(options->staged.algorithm < CC_ALGORITHMS && staged->path != CC_ZERO_COPY);
	CHECK(staged->path != CC_FUSED || bytes <= CC_FUSED_BYTES);
	CHECK(staged->ordered || !must_be_ordered);
	for (int kind = 0; kind < 4; kind++) {
		bool in_place = kind & 1, read_only = kind & 2;
		struct cc_choice choice =
			(read_only ? options->read_only : options->zero_copy)[in_place];
		const struct cc_algorithm *direct = &cc_algorithms[choice.algorithm];

		if (direct == cc_algorithms + CC_ALGORITHMS)
			continue;
		CHECK(direct->path == CC_ZERO_COPY && !(in_place && direct->out_of_place));
		CHECK(direct->ordered || !must_be_ordered);
		CHECK(!read_only || !direct->writes_peers);
	}
}

TEST(floats_get_ordered_plans_unless_forced_and_not_deterministic)
{
	struct cc_workload workloads[CC_ALGORITHMS];
	static struct cc_table table;

	for (unsigned int nranks = 1; nranks <= CC_MAX_RANKS; nranks += 1 + nranks / 4) {
		for (int id = 0; id < CC_ALGORITHMS; id++)
			ASSERT_EQ(0, cc_workload_count(&workloads[id], &cc_algorithms[id], nranks));
		for (int bits = 0; bits < 8; bits++) {
			struct cc_machine machine = { nranks, bits & 1, 8 * CC_KIB,
						      .l2_bytes = CC_MIB };
			bool forced = bits & 2, deterministic = bits & 4;

			cc_table_fill(&table, &machine, workloads, forced ? "ring" : NULL,
				      deterministic);
			for (size_t bytes = 0; bytes < 1ULL << 50; bytes += 1 + bytes / 2) {
				bool ordered = !forced || deterministic;

				check_options(cc_table_find(&table, CC_INTEGERS, bytes), bytes,
					      false);
				check_options(cc_table_find(&table, CC_FLOATS, bytes), bytes,
					      ordered);
				check_options(cc_table_find(&table, CC_HALVES, bytes), bytes, true);
				check_options(cc_table_find(&table, CC_QUANTIZED, bytes), bytes,
					      true);
			}
		}
	}
}

TEST(an_algorithm_says_truly_whether_it_writes_its_peers_buffers)
{
	for (int id = 0; id < CC_ALGORITHMS; id++) {
		struct cc_plan *plans = build_all(&cc_algorithms[id], 6);
		bool writes = false;

		for (struct cc_plan *plan = plans; plan < plans + 6; plan++) {
			for (struct cc_task *task = plan->tasks; task < plan->tasks + plan->ntasks;
			     task++) {
				const struct cc_place *to = plan->places + task->first + task->nsrc;

				for (unsigned int i = 0; i < task->noutputs; i++)
					writes |= to[i].rank != plan->rank;
			}
		}
		EXPECT_EQ(writes, cc_algorithms[id].writes_peers) TH_LOG("algorithm %d", id);
		free_all(plans, 6);
	}
}

static bool offers_zero_copy(size_t lone_l3_bytes, size_t bytes)
{
	struct cc_machine machine = { 2, false, 32 * CC_KIB, CC_MIB,
				      .lone_l3_bytes = lone_l3_bytes };
	struct cc_workload workloads[CC_ALGORITHMS];
	static struct cc_table table;

	for (int id = 0; id < CC_ALGORITHMS; id++)
		CHECK_OK(cc_workload_count(&workloads[id], &cc_algorithms[id], 2));
	cc_table_fill(&table, &machine, workloads, NULL, false);
	return cc_table_find(&table, CC_FLOATS, bytes)->zero_copy[false].algorithm != CC_ALGORITHMS;
}

TEST(ranks_with_separate_l3_caches_stage_what_fits_them)
{
	EXPECT_TRUE(offers_zero_copy(0, CC_MIB));
	EXPECT_FALSE(offers_zero_copy(32 * CC_MIB, 4 * CC_MIB));
	EXPECT_TRUE(offers_zero_copy(32 * CC_MIB, 8 * CC_MIB));
	EXPECT_TRUE(offers_zero_copy(320 * CC_MIB, 8 * CC_MIB));
}

TEST_HARNESS_MAIN
