// SPDX-License-Identifier: GPL-2.0
/* Tuning files, as the library reads and follows them. */
#include "bootstrap/tuning.h"
#include "support/calls.h"
#include "support/harness.h"

#define TITLE "collcomm-tuning 1\n"

/* As version 1 was released, and as an editor on Windows would save it. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
static const char early[] = BYTE_ORDER_MARK "collcomm-tuning 1\r\n\r\nranks 2\r\n"
					    "allreduce-float\tmulti-step  1  # at once\r\n"
					    "ranks 3\r\n"
					    "allreduce-float      multi-step  1000\r\n"
					    "allreduce-float      zero-copy   65536";
static const char late[] = TITLE "ranks 3\n"
				 "allreduce-float multi-step never\n"
				 "allreduce-float zero-copy never\n";

static char path[32];

static const char *file_of(const char *text, size_t bytes)
{
	static int fd = -1;

	if (fd >= 0)
		close(fd);
	fd = memfd_create("tuning", 0);
	CHECK_EQ(bytes, write(fd, text, bytes));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static void check_choice(struct collcomm_comm *comm, struct arena arena, size_t bytes,
			 const char *algorithm, const char *way)
{
	struct collcomm_stats stats;

	CHECK_CALL(comm, bytes / 4, .dtype = COLLCOMM_FLOAT32, .memory = arena.memory);
	stats = stats_of(comm);
	if ((algorithm && strcmp(algorithm, stats.algorithm) != 0) || strcmp(way, stats.path) != 0)
		FAIL("%zu bytes went by %s, %s", bytes, stats.algorithm, stats.path);
}

/* The argument is the rank with the early file. The ranks after it have the late one. */
static void follow_files(struct rank *rank)
{
	const char *text = rank->rank == rank->arg ? early : late;
	bool is_early = rank->arg >= 0;
	struct collcomm_comm *part;
	struct arena arena;

	if (rank->rank >= rank->arg)
		setenv("COLLCOMM_TUNING", file_of(text, strlen(text)), 1);
	CHECK_OK(collcomm_init(&rank->comm, &rank->config));
	arena = open_arena(rank->comm, 4 * CC_MIB);
	check_choice(rank->comm, arena, 512, "one-shot", "staged");
	check_choice(rank->comm, arena, 516, is_early ? "two-shot" : "one-shot", "staged");
	check_choice(rank->comm, arena, 32 * CC_KIB, is_early ? "two-shot" : "one-shot", "staged");
	check_choice(rank->comm, arena, 40 * CC_KIB, NULL, is_early ? "zero-copy" : "staged");
	check_choice(rank->comm, arena, 4 * CC_MIB, NULL, is_early ? "zero-copy" : "staged");
	CHECK_OK(collcomm_split(rank->comm, is_early && rank->rank < 2 ? 0 : -1, 0, &part, NULL));
	if (part) {
		check_choice(part, arena, 256, "one-shot", "fused");
		check_choice(part, arena, 260, "two-shot", "staged");
		CHECK_OK(collcomm_destroy(part));
	}
	close_arena(rank->comm, arena);
}

TEST(ranks_with_different_files_follow_the_first_that_has_one)
{
	for (int first = -1; first < 2; first++)
		ASSERT_RANKS(follow_files, 3, .arg = first, .no_init = true);
}

TEST(utf16_and_capitals_make_no_difference)
{
	static const uint16_t wide[] = u"\ufeffCOLLCOMM-TUNING 1\r\nRanks 3\r\n"
				       u"AllReduce_Float multi-step Never\r"
				       u"allreduce-float zero-copy NEVER\r\n";
	struct cc_tunings clean, saved;

	CHECK_OK(cc_tunings_read(&clean, file_of(late, strlen(late))));
	CHECK_OK(cc_tunings_read(&saved, file_of((const char *)wide, sizeof(wide) - 2)));
	ASSERT_EQ(1, saved.count);
	ASSERT_EQ(0, memcmp(clean.list, saved.list, sizeof(*clean.list)));
}

TEST(a_wrong_file_is_refused_with_its_line)
{
	static const char *const cases[][2] = {
		{ "", "is empty" },
		{ "{ \"ranks\": 2 }", "line 1: it is no tuning file" },
		{ "collcomm-tuning 2\n", "version 2" },
		{ TITLE "reduce zero-copy 1\n", "line 2: a line must be" },
		{ TITLE "ranks 513\n", "line 2: ranks is \"513\"" },
		{ TITLE "ranks 2\nranks 2\n", "line 3: there is a section for 2" },
		{ TITLE "ranks 2\nscan zero-copy 1\n", "no collective \"scan\"" },
		{ TITLE "ranks 2\nreduce multi-step 1\n", "reduce has no crossover" },
		{ TITLE "ranks 2\nreduce zero-copy -1\n", "the size is \"-1\"" },
		{ TITLE "ranks 2\nreduce zero-copy 2147483649\n", "1 to 2^31" },
		{ TITLE "ranks 2\nreduce zero-copy 1 MiB\n", "line 3: a line must be" },
	};
	static char text[70000] = TITLE;
	struct collcomm_comm *comm;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		setenv("COLLCOMM_TUNING", file_of(cases[i][0], strlen(cases[i][0])), 1);
		ASSERT_EQ(-EINVAL, collcomm_init(&comm, NULL));
		CHECK_SAYS(cases[i][1]);
	}
	for (int nranks = 1; nranks <= 33; nranks++)
		sprintf(text + strlen(text), "ranks %d\n", nranks);
	setenv("COLLCOMM_TUNING", file_of(text, strlen(text)), 1);
	ASSERT_EQ(-EINVAL, collcomm_init(&comm, NULL));
	CHECK_SAYS("at most 32 sections");
	setenv("COLLCOMM_TUNING", file_of(memset(text, '\n', sizeof(text)), sizeof(text)), 1);
	ASSERT_EQ(-EINVAL, collcomm_init(&comm, NULL));
	CHECK_SAYS("up to 64 KiB");
	setenv("COLLCOMM_TUNING", "/nonexistent", 1);
	ASSERT_EQ(-EINVAL, collcomm_init(&comm, NULL));
	CHECK_SAYS("/nonexistent: No such file");
}

TEST(what_is_read_from_a_damaged_file_is_written_and_read_again_alike)
{
	int accepted = 0;

	for (int seed = 0; seed < 2000; seed++) {
		struct cc_tunings first, second;
		char text[sizeof(early)], *written;
		size_t length;
		FILE *file;

		memcpy(text, early, sizeof(text));
		text[mix(seed, 0) % sizeof(text)] = "0129\n #ar\xff"[mix(seed, 1) % 11];
		if (cc_tunings_read(&first, file_of(text, sizeof(text) - 1 - seed % 3)))
			continue;
		file = open_memstream(&written, &length);
		cc_tunings_write(&first, file);
		fclose(file);
		CHECK_OK(cc_tunings_read(&second, file_of(written, length)));
		free(written);
		ASSERT_EQ(first.count, second.count);
		ASSERT_EQ(0, memcmp(first.list, second.list, first.count * sizeof(*first.list)));
		accepted++;
	}
	ASSERT_LT(100, accepted);
}

TEST_HARNESS_MAIN
