// SPDX-License-Identifier: GPL-2.0
/* collcomm_mem_alloc(), windows, and the zero-copy path. */
#include <sys/resource.h>

#include "support/calls.h"
#include "support/harness.h"

#define LARGE (2 * CC_MIB)

RANKS_FIXTURE(ranks);

/* A checked sum at @memory. Returns whether it staged nothing. */
static bool is_zero_copy(struct rank *rank, char *memory, size_t bytes, bool in_place)
{
	struct collcomm_stats before = stats_of(rank->comm), after;

	CHECK_CALL(rank->comm, bytes / 4, COLLCOMM_FLOAT32, .seed = before.calls,
		   .in_place = in_place, .memory = memory);
	after = stats_of(rank->comm);
	CHECK((after.staged_bytes == before.staged_bytes) == !strcmp(after.path, "zero-copy"));
	return after.staged_bytes == before.staged_bytes;
}

static void large_calls(struct rank *rank)
{
	const size_t largest = SCALED_DOWN ? 9 * CC_MIB : 40 * CC_MIB;
	struct arena arena = open_arena(rank->comm, largest);

	CHECK(is_zero_copy(rank, arena.memory, CC_MIB, false));
	CHECK(is_zero_copy(rank, arena.memory, largest - 4, false));
	CHECK(is_zero_copy(rank, arena.memory, LARGE + 4, true));
	CHECK(is_zero_copy(rank, arena.memory, LARGE, rank->rank == 1));
	CHECK(is_zero_copy(rank, arena.memory + 68L * rank->rank, LARGE, false));
	CHECK(!is_zero_copy(rank, arena.memory, 8, false));
	close_arena(rank->comm, arena);
}

TEST_F(ranks, a_large_call_in_windows_stages_nothing)
{
	for (int nranks = 2; nranks <= 5; nranks += 3)
		ASSERT_RANKS(large_calls, nranks, .threads = variant->threads);
}

static void fall_back_together(struct rank *rank)
{
	struct arena first = open_arena(rank->comm, LARGE), second = open_arena(rank->comm, LARGE);

	CHECK(!is_zero_copy(rank, rank->rank == 1 ? NULL : first.memory, LARGE, false));
	CHECK(!is_zero_copy(rank, rank->rank == 2 ? second.memory : first.memory, LARGE, false));
	CHECK(is_zero_copy(rank, second.memory, LARGE, false));
	/* Deregistering is local. */
	if (!rank->rank)
		CHECK_OK(collcomm_window_deregister(rank->comm, first.window));
	CHECK(!is_zero_copy(rank, first.memory, LARGE, false));
	if (rank->rank)
		CHECK_OK(collcomm_window_deregister(rank->comm, first.window));
	CHECK_OK(collcomm_mem_free(first.memory));
	CHECK(is_zero_copy(rank, second.memory, LARGE, true));
	close_arena(rank->comm, second);
}

TEST_F(ranks, all_ranks_stage_when_any_is_outside_the_window)
{
	ASSERT_RANKS(fall_back_together, 3, .threads = variant->threads);
}

static void odd_windows(struct rank *rank)
{
	size_t room = align_up(call_room(LARGE), getpagesize()), lead = 4100 + 64 * rank->rank;
	struct collcomm_window *uneven, *inner, *whole, *ordinary;
	/* With the module, the elements on a partial page would be staged. */
	char *memory, *heap = aligned_alloc(getpagesize(), room);

	CHECK_OK(collcomm_mem_alloc((void **)&memory, 2 * room));
	CHECK_OK(collcomm_window_register(rank->comm, rank->rank ? memory : NULL, 100L * rank->rank,
					  &uneven, 0));
	CHECK_OK(collcomm_window_register(rank->comm, memory + lead, room, &inner, 0));
	CHECK(is_zero_copy(rank, memory + lead, LARGE, false));
	CHECK(!is_zero_copy(rank, memory + room, LARGE, false));
	CHECK_OK(collcomm_window_register(rank->comm, memory, 2 * room, &whole, 0));
	CHECK(is_zero_copy(rank, memory + room, LARGE, false));
	CHECK_OK(collcomm_window_register(rank->comm, heap, room, &ordinary, 0));
	CHECK_EQ(rank->threads || has_module(), is_zero_copy(rank, heap, LARGE, false));

	CHECK_EQ(-EBUSY, collcomm_mem_free(memory));
	CHECK_SAYS("deregister");
	CHECK_OK(collcomm_window_deregister(rank->comm, whole));
	CHECK_EQ(-EBUSY, collcomm_mem_free(memory));
	CHECK_OK(collcomm_status(rank->comm));
	CHECK_OK(collcomm_destroy(rank->comm));
	rank->comm = NULL;
	CHECK_OK(collcomm_mem_free(memory));
	free(heap);
}

TEST_F(ranks, windows_may_be_empty_uneven_unaligned_overlapping_or_ordinary)
{
	ASSERT_RANKS(odd_windows, 3, .threads = variant->threads);
}

static void bad_registrations(struct rank *rank)
{
	struct collcomm_window *window = (void *)rank;
	char byte;

	CHECK_EQ(-EINVAL, collcomm_window_register(rank->comm, NULL, 1, &window, 0));
	CHECK(!window);
	CHECK_EQ(-EINVAL, collcomm_window_register(rank->comm, &byte, SIZE_MAX, &window, 0));
	CHECK_EQ(-EINVAL, collcomm_window_register(rank->comm, &byte, 1, NULL, 0));
	CHECK_EQ(-EINVAL, collcomm_window_register(rank->comm, &byte, 1, &window, 2));
	CHECK_SAYS("flags");
	for (int i = 0; i < 4096; i++)
		CHECK_OK(collcomm_window_register(rank->comm, &byte, 1, &window, 0));
	CHECK_OK(collcomm_window_deregister(rank->comm, window));
	CHECK_EQ(-EINVAL, collcomm_window_deregister(rank->comm, window));
	CHECK_EQ(-EINVAL, collcomm_window_deregister(rank->comm, NULL));
	CHECK_OK(collcomm_window_register(rank->comm, &byte, 1, &window, 0));
	CHECK_EQ(-EINVAL, collcomm_window_register(rank->comm, &byte, 1, &window, 0));
	CHECK_SAYS("4096 windows");
	CHECK_OK(try_sum(rank->comm, 8, 0));
}

TEST_F(ranks, bad_registrations_are_refused_and_end_nothing)
{
	ASSERT_RANKS(bad_registrations, 2, .threads = variant->threads);
}

static void one_rank_cannot_register(struct rank *rank)
{
	struct collcomm_window *window;
	struct rlimit limit, none = {};
	void *memory;
	int err;

	CHECK_OK(collcomm_mem_alloc(&memory, LARGE));
	CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
	none.rlim_max = limit.rlim_max;
	if (rank->rank == 1 && rank->arg == -EMFILE)
		CHECK_OK(setrlimit(RLIMIT_NOFILE, &none));
	if (rank->rank == 1 && rank->arg == -EPROTO)
		CHECK_EQ(-EINVAL, collcomm_window_register(rank->comm, memory, LARGE, &window, 4));
	err = collcomm_window_register(rank->comm, memory, LARGE, &window, 0);
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
	CHECK_EQ(rank->arg, err);
	CHECK_SAYS("rank 1");
	CHECK(!window);
	CHECK_OK(collcomm_mem_free(memory));
	CHECK_EQ(0, count_mappings("collcomm-window"));
}

TEST(registering_fails_on_all_ranks_or_none)
{
	ASSERT_RANKS(one_rank_cannot_register, 3, .arg = -EMFILE);
	ASSERT_RANKS(one_rank_cannot_register, 3, .arg = -EPROTO);
}

static void window_over_a_border(struct rank *rank)
{
	struct collcomm_window *window;
	char *memory;

	/* Nothing reads such a window, so its start need not exist. */
	CHECK_OK(collcomm_mem_alloc((void **)&memory, 4096));
	CHECK_OK(collcomm_window_register(rank->comm, memory - 10, 11, &window, 0));
	CHECK_EQ(-EBUSY, collcomm_mem_free(memory));
	CHECK_OK(collcomm_window_deregister(rank->comm, window));
	CHECK_OK(collcomm_window_register(rank->comm, memory - 10, 10, &window, 0));
	CHECK_OK(collcomm_mem_free(memory));
}

TEST(memory_is_busy_while_any_byte_is_registered)
{
	ASSERT_RANKS(window_over_a_border, .nranks = 2);
}

TEST(memory_is_zeroed_aligned_and_shared_with_a_forked_child)
{
	int descriptors = count_descriptors(), status;
	char *memory;
	pid_t child;

	ASSERT_EQ(0, collcomm_mem_alloc((void **)&memory, 5000));
	ASSERT_EQ(0, (uintptr_t)memory % getpagesize());
	for (int i = 0; i < 5000; i++)
		ASSERT_EQ(0, memory[i]);
	child = fork();
	if (!child) {
		memory[4999] = 7;
		_exit(collcomm_mem_free(memory));
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	ASSERT_EQ(0, status);
	ASSERT_EQ(7, memory[4999]);
	ASSERT_EQ(-EINVAL, collcomm_mem_free(memory + 1));
	ASSERT_EQ(0, collcomm_mem_free(memory));
	ASSERT_EQ(-EINVAL, collcomm_mem_free(memory));
	ASSERT_EQ(descriptors, count_descriptors());
	ASSERT_EQ(0, count_mappings("collcomm-window"));
}

TEST(impossible_allocations_are_errors_and_not_signals)
{
	struct rlimit small = { CC_MIB, CC_MIB };
	void *memory = &small;

	ASSERT_EQ(0, collcomm_mem_alloc(&memory, 0));
	ASSERT_EQ(NULL, memory);
	ASSERT_EQ(0, collcomm_mem_free(NULL));
	ASSERT_EQ(-EINVAL, collcomm_mem_alloc(NULL, 1));
	ASSERT_EQ(-ENOMEM, collcomm_mem_alloc(&memory, SIZE_MAX));
	ASSERT_EQ(-ENOMEM, collcomm_mem_alloc(&memory, (size_t)1 << 46));
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &small));
	ASSERT_EQ(-EFBIG, collcomm_mem_alloc(&memory, 2 * CC_MIB));
	CHECK_SAYS("ulimit -f");
}

TEST_HARNESS_MAIN
