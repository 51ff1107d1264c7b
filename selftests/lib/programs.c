// SPDX-License-Identifier: GPL-2.0
/*
 * Random programs of all calls: see support/program.c. A seed fixes a program, though not its
 * timing. TEST_SEED gives the first seed, and TEST_ROUNDS how many to run.
 */
#include "support/harness.h"
#include "support/oracle.h"
#include "support/program.h"

RANKS_FIXTURE(ranks);

static int count_ranks(long seed, bool kills)
{
	static const int choices[] = { 2, 3, 2, 4, 3, 2, 5, PROGRAM_MAX_RANKS, 3, 1 };

	return choices[seed % (SCALED_DOWN ? 4 : ARRAY_SIZE(choices) - kills)];
}

static int find_victim(long seed)
{
	return mix(seed, 1) % count_ranks(seed, true);
}

static void run_to_the_end(struct rank *rank)
{
	run_program(rank, (struct program_terms){ rank->arg, 150, .victim = -1 });
}

static void run_to_a_death(struct rank *rank)
{
	run_program(rank, (struct program_terms){ ~rank->arg, 80, find_victim(rank->arg) });
}

static long read_variable(const char *name, long otherwise)
{
	const char *text = getenv(name);

	return text ? labs(strtol(text, NULL, 0)) : otherwise;
}

static bool run_seeds(long rounds, bool threads, bool kills)
{
	long first = read_variable("TEST_SEED", 0);

	rounds = read_variable("TEST_ROUNDS", getenv("TEST_SEED") ? 1 : rounds);
	for (long seed = first; seed - first < rounds; seed++) {
		struct job job = { kills ? run_to_a_death : run_to_the_end,
				   count_ranks(seed, kills), threads, seed,
				   .killed = kills ? 1 << find_victim(seed) : 0 };

		set_variable("COLLCOMM_CROSS_MEMORY", mix(seed, 2) % 2);
		set_variable("COLLCOMM_WRAP_AFTER", mix(seed, 3) % 30);
		if (!run_ranks(job)) {
			printf("# to run this program again, set TEST_SEED=%ld\n", seed);
			return false;
		}
	}
	return true;
}

TEST_F(ranks, random_programs_agree_with_the_oracle)
{
	ASSERT_TRUE(run_seeds(EMULATED ? 2 : SANITIZED ? 4 : 10, variant->threads, false));
}

TEST(after_a_kill_the_survivors_get_an_error_in_time_and_no_wrong_result)
{
	ASSERT_TRUE(run_seeds(EMULATED ? 2 : SANITIZED ? 4 : 12, false, true));
}

TEST_HARNESS_MAIN
