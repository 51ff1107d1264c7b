// SPDX-License-Identifier: GPL-2.0
/* What a small call costs a rank grows as log n. From 128 ranks to 16,384 that is twofold. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "support/harness.h"
#include "support/layouts.h"
#include "support/ranks.h"

/* A tree's levels are whole numbers, and its groups differ in size. */
#define MOST_GROWTH 3

enum measure {
	TASKS,
	OPERANDS,
	PEERS,
	SLOTS,
	SCRATCH,
	MEASURES
};

static const struct small_call {
	enum cc_pattern pattern;
	enum cc_arithmetic arithmetic;
	size_t bytes;
} calls[] = {
	{ CC_PATTERN_ALLREDUCE, CC_FLOATS, 8 },	  { CC_PATTERN_ALLREDUCE, CC_HALVES, 8 },
	{ CC_PATTERN_ALLREDUCE, CC_INTEGERS, 8 }, { CC_PATTERN_BROADCAST, CC_INTEGERS, 8 },
	{ CC_PATTERN_REDUCE, CC_FLOATS, 8 },	  { CC_PATTERN_ALLGATHER, CC_INTEGERS, 0 },
};

static struct cc_plan_request choose(struct cluster *cluster, const struct small_call *call)
{
	struct cc_choice choice = { .algorithm = CC_TREE_BARRIER };

	if (call->bytes)
		CHECK_OK(cc_choose(&cluster->chooser, call->pattern, call->arithmetic, call->bytes,
				   &choice));
	return cc_request_for(&cluster->chooser, (struct cc_shape){ .pattern = call->pattern },
			      call->arithmetic, choice);
}

static void measure(const struct cc_plan *plan, size_t most[MEASURES])
{
	size_t now[MEASURES] = { plan->ntasks, plan->noperands, [SCRATCH] = plan->scratch_units };

	for (unsigned int i = 0; i < plan->noperands; i++) {
		bool new_peer = plan->operands[i].peer != plan->rank, new_slot = true;

		for (unsigned int before = 0; before < i; before++) {
			new_peer &= plan->operands[before].peer != plan->operands[i].peer;
			new_slot &= plan->operands[before].slot != plan->operands[i].slot;
		}
		now[PEERS] += new_peer;
		now[SLOTS] += new_slot;
	}
	for (int i = 0; i < MEASURES; i++)
		most[i] = max_size(most[i], now[i]);
}

static void measure_all(struct cluster *cluster, const struct small_call *call,
			size_t most[MEASURES])
{
	struct cc_plan_request request = choose(cluster, call);
	struct cc_plan plan = {};

	for (unsigned int rank = 0; rank < cluster->nranks; rank++) {
		CHECK_OK(cc_plan_build(&plan, &cluster->topology, rank, request));
		measure(&plan, most);
	}
	cc_plan_free(&plan);
}

static void compare_sizes(struct layout few, struct layout many)
{
	static const char *const names[] = { "tasks", "operands", "peers", "slots", "scratch" };
	struct cluster *clusters[] = { lay_out(few), lay_out(many) };

	for (const struct small_call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		size_t most[2][MEASURES] = {};

		for (int i = 0; i < 2; i++)
			measure_all(clusters[i], call, most[i]);
		for (int i = 0; i < MEASURES; i++)
			if (most[1][i] > MOST_GROWTH * most[0][i])
				FAIL("on %s, the %s of call %td grow from %zu to %zu", many.name,
				     names[i], call - calls, most[0][i], most[1][i]);
	}
	free_cluster(clusters[0]);
	free_cluster(clusters[1]);
}

TEST(with_more_hosts)
{
	compare_sizes((struct layout){ .name = "", 128, { 1 } },
		      (struct layout){ .name = "hosts of 1", 16384, { 1 } });
	compare_sizes((struct layout){ .name = "", 16, { 8 } },
		      (struct layout){ .name = "hosts of 8", 2048, { 8 } });
}

TEST(with_more_and_larger_hosts)
{
	for (int turns = 0; turns < 2; turns++)
		compare_sizes((struct layout){ .name = "", 4, { 32 }, 2, 1, 3, turns },
			      (struct layout){
				      .name = "hosts of 512", 32, { 512 }, 2, 1, 12, turns });
}

/* By single steps, which no load can disturb. Negative if that is not allowed here. */
static long count_instructions(struct layout layout, const struct small_call *call)
{
	struct cluster *cluster = lay_out(layout);
	struct cc_plan_request request = choose(cluster, call);
	pid_t child = fork();
	long count = 0;
	int status;

	CHECK(child >= 0);
	if (!child) {
		struct cc_plan plan = {};

		/* The first time allocates the plan's memory. Rank 0 leads all of its groups. */
		CHECK_OK(cc_plan_build(&plan, &cluster->topology, 0, request));
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			_exit(2);
		kill(getpid(), SIGSTOP);
		_exit(!!cc_plan_build(&plan, &cluster->topology, 0, request));
	}
	free_cluster(cluster);
	for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); count++)
		CHECK_OK(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL));
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) != 1);
	return WEXITSTATUS(status) ? -1 : count;
}

TEST(building_a_plan_does_not_visit_every_rank)
{
#ifdef __SANITIZE_ADDRESS__
	SKIP(return, "it would count the sanitizer's instructions");
#endif
	/* Steps are slow. Broadcast and reduce are built by the same code as AllReduce. */
	for (const struct small_call *call = calls; call < calls + ARRAY_SIZE(calls);
	     call += ARRAY_SIZE(calls) - 1) {
		long few = count_instructions((struct layout){ .name = "", 16, { 8 } }, call);
		long many = count_instructions((struct layout){ .name = "", 2048, { 8 } }, call);

		if (few < 0)
			SKIP(return, "it needs ptrace");
		printf("# call %td: %ld instructions, and then %ld\n", call - calls, few, many);
		EXPECT_GE(MOST_GROWTH * few, many);
	}
}

TEST_HARNESS_MAIN
