// SPDX-License-Identifier: GPL-2.0
/* The checker must reject each way of breaking a plan that it has just proved, and say why. */
#include "base/error.h"
#include "plan/check.h"
#include "support/harness.h"
#include "support/layouts.h"
#include "support/ranks.h"

#define MOST_RANKS 32

static struct cluster *cluster;
static struct cc_plan plans[MOST_RANKS];

#define START(nhosts, each, ...) start(nhosts, each, (struct cc_plan_request){ __VA_ARGS__ })

static void start(unsigned int nhosts, unsigned int each, struct cc_plan_request request)
{
	cluster = lay_out((struct layout){ .name = "broken", nhosts, { each } });
	for (unsigned int rank = 0; rank < cluster->nranks; rank++)
		CHECK_OK(cc_plan_build(&plans[rank], &cluster->topology, rank, request));
	CHECK_OK(cc_check_plans(plans, false));
}

static void reject(bool in_place, const char *words)
{
	CHECK_EQ(-EPROTO, cc_check_plans(plans, in_place));
	if (!strstr(cc_error_text(), words))
		FAIL("'%s' does not say '%s'", cc_error_text(), words);
	for (unsigned int rank = 0; rank < cluster->nranks; rank++)
		cc_plan_free(&plans[rank]);
	free_cluster(cluster);
}

/* A negative @nth counts from the end. */
static struct cc_task *task_of(unsigned int rank, enum cc_task_kind kind, int nth)
{
	const struct cc_plan *plan = &plans[rank];
	int left = nth < 0 ? -nth - 1 : nth;

	for (unsigned int i = 0; i < plan->ntasks; i++) {
		struct cc_task *task = &plan->tasks[nth < 0 ? plan->ntasks - 1 - i : i];

		if (task->kind == kind && !left--)
			return task;
	}
	FAIL("rank %u has no such task", rank);
}

static struct cc_operand *operands_of(unsigned int rank, enum cc_task_kind kind, int nth)
{
	return plans[rank].operands + task_of(rank, kind, nth)->first;
}

static void drop_task(unsigned int rank, enum cc_task_kind kind, int nth)
{
	struct cc_task *task = task_of(rank, kind, nth);

	memmove(task, task + 1, (plans[rank].tasks + --plans[rank].ntasks - task) * sizeof(*task));
}

static void delay_task(unsigned int rank, enum cc_task_kind kind, int nth)
{
	struct cc_task *task = task_of(rank, kind, nth), moved = *task;

	task[0] = task[1];
	task[1] = moved;
}

static void swap_operands(struct cc_operand *a, struct cc_operand *b)
{
	struct cc_operand kept = *a;

	*a = *b;
	*b = kept;
}

TEST(a_sum_in_the_wrong_order)
{
	struct cc_operand *sources;

	START(1, 4, .order = CC_TREE_ORDER);
	sources = operands_of(2, CC_REDUCE_INLINE, 0);
	swap_operands(&sources[1], &sources[2]);
	reject(false, "rank 2, on return: item 0 of its output is not the sum");

	/* A chain where the hosts' sums must be added in pairs. */
	START(4, 1, .order = CC_TREE_ORDER);
	task_of(1, CC_REDUCE_INLINE, 0)->has_terms = false;
	reject(false, "rank 1, on return: item 0 of its output is not the sum");

	/* The tree's order, and then a ring's, where rank order is asked for. */
	for (int id = CC_HIERARCHICAL_TWO_SHOT; id <= CC_RING; id++) {
		START(2, 4, .algorithm = id, .order = id == CC_RING ? CC_ANY_ORDER : CC_TREE_ORDER);
		for (int rank = 0; rank < 8; rank++)
			plans[rank].request.order = CC_RANK_ORDER;
		reject(false, "is not the sum of all inputs in their order");
	}
}

TEST(an_input_that_is_added_twice)
{
	struct cc_operand *sources;

	START(1, 4, .order = CC_ANY_ORDER);
	sources = operands_of(0, CC_REDUCE_INLINE, 0);
	sources[3] = sources[2];
	reject(false, "is not the sum of all inputs");
}

TEST(a_partial_sum_that_is_rounded)
{
	START(2, 2, .algorithm = CC_HIERARCHICAL_TWO_SHOT, .order = CC_TREE_ORDER,
	      .widths = CC_WIDE_PARTIALS);
	task_of(0, CC_REDUCE_INLINE, 0)->has_terms = false;
	reject(false, "it rounds a partial sum");
}

TEST(a_missing_wait)
{
	START(1, 2, .algorithm = CC_DIRECT);
	drop_task(1, CC_NOTIFY_WAIT, 0);
	reject(false, "rank 1, task 2: it uses a slot that the rank does not hold");

	START(2, 1, .algorithm = CC_DIRECT);
	task_of(1, CC_NOTIFY_WAIT, 0)->nsrc = 0;
	task_of(0, CC_NOTIFY_RECORD, 0)->nsrc = 0;
	reject(false, "it reads memory that holds no data of the call");

	START(2, 1, .algorithm = CC_DIRECT);
	drop_task(1, CC_NOTIFY_WAIT, 0);
	reject(false, "no wait follows its send");

	/* It would read a share that the peer has yet to fold. */
	START(1, 2, .algorithm = CC_HIERARCHICAL_TWO_SHOT, .reach = CC_READ_OUTPUTS);
	for (int rank = 0; rank < 2; rank++)
		delay_task(rank, CC_NOTIFY_WAIT, 0);
	reject(false, "it reads memory that holds no data of the call");
}

TEST(a_slot_that_is_used_after_it_was_given)
{
	START(1, 2, .algorithm = CC_DIRECT);
	delay_task(0, CC_MEMCPY, 0);
	reject(false, "rank 0, task 1: it uses a slot that the rank does not hold");
}

TEST(a_deadlock)
{
	START(1, 3, .algorithm = CC_TREE_BARRIER);
	for (int rank = 0; rank < 3; rank++)
		delay_task(rank, CC_NOTIFY_RECORD, 0);
	reject(false, "deadlock: rank 0 waits for ever in task 0");

	/* A stream need not take a message that nobody receives. */
	START(2, 1, .algorithm = CC_TREE_BARRIER);
	task_of(0, CC_NOTIFY_WAIT, 0)->nsrc = 0;
	task_of(1, CC_NOTIFY_WAIT, 0)->nsrc = 0;
	reject(false, "deadlock: rank 0 waits for ever in task 1");
}

TEST(a_rank_that_can_finish_before_all_have_begun)
{
	/* The data is right without the empty messages. */
	START(1, 3, .shape = { CC_PATTERN_BROADCAST, 0 });
	for (int rank = 1; rank < 3; rank++) {
		for (int kind = CC_NOTIFY_RECORD; kind <= CC_NOTIFY_WAIT; kind++) {
			struct cc_operand *messages = operands_of(rank, kind, 0);

			messages[0] = messages[messages[0].peer != 0];
			task_of(rank, kind, 0)->nsrc = 1;
		}
	}
	reject(false, "rank 2, on return: it can finish before rank 1 has begun");
}

TEST(a_peers_buffer_that_is_written_before_agreement)
{
	/* Only ranks that have agreed on the call and on its buffers are given a reach. */
	for (int reach = CC_REACH_NOTHING; reach < CC_WRITE_OUTPUTS; reach++) {
		START(1, 2, .algorithm = CC_DIRECT, .reach = reach);
		operands_of(0, CC_REDUCE_INLINE, 0)[2].peer = 1;
		reject(false, "it names a buffer that is out of its reach");
	}
}

TEST(a_race_on_a_peers_buffer)
{
	START(1, 2, .algorithm = CC_DIRECT, .reach = CC_WRITE_OUTPUTS);
	operands_of(0, CC_REDUCE_INLINE, 0)[2].peer = 1;
	reject(false, "it races with a write by rank 1");

	/* Without the last barrier, a caller could change input that a peer is reading. */
	START(1, 2, .algorithm = CC_DIRECT, .reach = CC_READ_INPUTS);
	plans[0].ntasks = 1;
	plans[1].ntasks = 1;
	reject(false, "rank 1 may have returned");
}

TEST(input_that_a_call_in_place_has_overwritten)
{
	START(1, 2, .algorithm = CC_DIRECT, .reach = CC_READ_INPUTS);
	reject(true, "it races with a write by rank 1");

	/* The first task stores the rank's own block over one that it has yet to send. */
	START(1, 3, .shape = { .pattern = CC_PATTERN_ALLTOALL });
	CHECK_OK(cc_check_plans(plans, true));
	operands_of(0, CC_MEMCPY, 0)[1].item = 1;
	reject(true, "it reads input that a call in place has overwritten");
}

TEST(the_wrong_block)
{
	START(1, 3, .shape = { .pattern = CC_PATTERN_ALLTOALL });
	operands_of(0, CC_MEMCPY, 1)->item = 2;
	reject(false, "rank 1, on return: item 0 of its output is missing or misplaced");

	START(1, 3, .shape = { .pattern = CC_PATTERN_ALLTOALL });
	swap_operands(operands_of(0, CC_MEMCPY, -1) + 1, operands_of(0, CC_MEMCPY, -2) + 1);
	reject(false, "rank 0, on return: item 1 of its output is another rank's");

	START(1, 3, .shape = { .pattern = CC_PATTERN_ALLGATHER });
	swap_operands(operands_of(0, CC_MEMCPY, -1) + 1, operands_of(0, CC_MEMCPY, -2) + 1);
	reject(false, "rank 0, on return: item 1 of its output is missing or misplaced");

	START(1, 3, .shape = { .pattern = CC_PATTERN_REDUCE_SCATTER });
	operands_of(0, CC_MEMCPY, 0)->item = 2;
	reject(false, "it folds other items than it names");
}

TEST(ranks_that_differ_on_sizes)
{
	START(2, 1, .algorithm = CC_DIRECT);
	operands_of(0, CC_NOTIFY_WAIT, 0)->nitems = 0;
	reject(false, "it differs in size from what rank 1 sends");

	START(1, 2, .algorithm = CC_DIRECT);
	plans[1].slot_units++;
	reject(false, "ranks 0 and 1 would cut a call differently");
}

/* The first task fills the rank's cell. Each level then has an arrival and a fold. */
#define START_COMBINING() START(1, COMBINED, .algorithm = CC_COMBINING)
#define COMBINED 18

static struct cc_operand *parent_of(unsigned int rank, int nth)
{
	return operands_of(rank, CC_GROUP_ARRIVE, nth) + task_of(rank, CC_GROUP_ARRIVE, nth)->nsrc;
}

TEST(an_arrival_at_no_group)
{
	START_COMBINING();
	parent_of(1, 0)->term = task_of(1, CC_GROUP_ARRIVE, 0)->nsrc;
	reject(false, "rank 1, task 1: it arrives at no group");

	START_COMBINING();
	parent_of(1, 0)->space = CC_SCRATCH;
	reject(false, "it arrives at no group");
}

TEST(two_arrivals_for_one_child)
{
	START_COMBINING();
	parent_of(0, 0)->term = parent_of(1, 0)->term;
	reject(false, "it arrives for a child that has arrived already");
}

TEST(a_groups_tasks_that_differ_between_its_ranks)
{
	struct cc_operand *sources;

	START_COMBINING();
	sources = operands_of(1, CC_REDUCE_INLINE, 0);
	swap_operands(&sources[0], &sources[1]);
	reject(false, "its group's tasks depend on which rank does them");

	/* Only that rank's output would have the result. */
	START_COMBINING();
	for (int rank = 0; rank < COMBINED; rank++)
		operands_of(rank, CC_REDUCE_INLINE, -1)[task_of(rank, CC_REDUCE_INLINE, -1)->nsrc] =
			operands_of(rank, CC_MEMCPY, -1)[1];
	reject(false, "its group's tasks depend on which rank does them");

	START_COMBINING();
	for (int rank = 0; rank < COMBINED; rank++)
		drop_task(rank, CC_GROUP_RELEASE, 0);
	reject(false, "its group's tasks depend on which rank does them");
}

TEST(a_cell_that_there_is_not)
{
	START_COMBINING();
	operands_of(1, CC_MEMCPY, 0)[1].peer = COMBINED;
	reject(false, "rank 1, task 0: it names a cell that there is not");

	START_COMBINING();
	operands_of(1, CC_MEMCPY, 0)[1].offset = plans[1].slot_units;
	reject(false, "rank 1, task 0: it names a cell that there is not");

	/* One group has none. */
	START(1, 2, .algorithm = CC_DIRECT);
	operands_of(1, CC_MEMCPY, 0)[1].space = CC_CELL;
	reject(false, "rank 1, task 0: it names a cell that there is not");
}

TEST(a_cell_that_is_written_while_others_may_use_it)
{
	START_COMBINING();
	operands_of(1, CC_MEMCPY, 0)[1].peer = 2;
	reject(false, "rank 1, task 0: it writes a cell that others may be using");

	/* Its own, once it has arrived. */
	START_COMBINING();
	operands_of(1, CC_MEMCPY, -1)[1] = operands_of(1, CC_MEMCPY, 0)[1];
	reject(false, "it writes a cell that others may be using");
}

TEST(a_cell_that_is_read_too_soon)
{
	START_COMBINING();
	operands_of(1, CC_MEMCPY, 0)[0] = operands_of(1, CC_MEMCPY, -1)[0];
	reject(false, "rank 1, task 0: it reads a cell that may not be ready");

	/* The checker has run rank 1 by then, but rank 0 cannot know that. */
	START_COMBINING();
	operands_of(0, CC_MEMCPY, 0)[0] = operands_of(1, CC_MEMCPY, 0)[1];
	reject(false, "rank 0, task 0: it reads a cell that may not be ready");
}

TEST(a_release_of_another_groups_cell)
{
	START_COMBINING();
	for (int rank = 0; rank < COMBINED; rank++)
		*operands_of(rank, CC_GROUP_RELEASE, 0) = *operands_of(0, CC_GROUP_ARRIVE, -1);
	reject(false, "it releases a cell that is not its group's");
}

TEST_HARNESS_MAIN
