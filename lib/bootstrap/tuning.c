// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "bootstrap/rank_table/rank_table_text.h"
#include "bootstrap/tuning.h"

#define TITLE "collcomm-tuning"
#define VERSION 1
#define MAX_FILE_BYTES (64 * CC_KIB)
#define MAX_WORDS 3

#define OTHER(pattern) [CC_ARITHMETICS + CC_PATTERN_##pattern - 1]

const char *const cc_tuned_row_names[CC_TUNED_ROWS] = {
	[CC_INTEGERS] = "allreduce-integer",
	[CC_FLOATS] = "allreduce-float",
	[CC_HALVES] = "allreduce-half",
	[CC_QUANTIZED] = "allreduce-quantized",
	OTHER(REDUCE_SCATTER) = "reduce-scatter",
	OTHER(ALLGATHER) = "allgather",
	OTHER(BROADCAST) = "broadcast",
	OTHER(REDUCE) = "reduce",
	OTHER(GATHER) = "gather",
	OTHER(SCATTER) = "scatter",
	OTHER(ALLTOALL) = "alltoall",
};

const char *const cc_crossover_names[CC_CROSSOVERS] = { "multi-step", "zero-copy" };

static int find_name(const char *const *names, int count, const char *word)
{
	while (count-- && !cc_same_name(names[count], word))
		;
	return count;
}

static bool read_number(const char *word, uint64_t most, uint64_t *number)
{
	char *end;

	*number = strtoull(word, &end, 10);
	return *word >= '1' && *word <= '9' && !*end && *number <= most;
}

static int read_ranks(struct cc_tunings *tunings, const char *word)
{
	uint64_t nranks;

	if (!read_number(word, CC_MAX_HOST_RANKS, &nranks))
		return cc_error(-EINVAL, "ranks is \"%.32s\"; it must be 1 to %d", word,
				CC_MAX_HOST_RANKS);
	if (cc_tunings_find(tunings, nranks).nranks)
		return cc_error(-EINVAL, "there is a section for %s ranks already", word);
	return cc_tunings_add(tunings, &(struct cc_crossovers){ .nranks = nranks });
}

static int read_crossover(struct cc_crossovers *crossovers, char **words)
{
	int row = find_name(cc_tuned_row_names, CC_TUNED_ROWS, words[0]);
	int crossover = find_name(cc_crossover_names, CC_CROSSOVERS, words[1]);
	uint64_t bytes;

	if (row < 0)
		return cc_error(-EINVAL, "there is no collective \"%.32s\"", words[0]);
	if (crossover < 0 || (crossover == CC_PAST_ONE_SHOT && row >= CC_ARITHMETICS))
		return cc_error(-EINVAL, "%s has no crossover \"%.32s\"", words[0], words[1]);
	if (!strcasecmp(words[2], "never"))
		crossovers->shift[row][crossover] = CC_NEVER_CROSSED;
	else if (read_number(words[2], (uint64_t)1 << (CC_SIZE_CLASSES - 1), &bytes))
		crossovers->shift[row][crossover] = 64 - __builtin_clzll((bytes - 1) | 1);
	else
		return cc_error(-EINVAL,
				"the size is \"%.32s\"; it must be 1 to 2^31 bytes, or never",
				words[2]);
	return 0;
}

static int read_title(char **words, int nwords)
{
	uint64_t version;

	if (nwords != 2 || !cc_same_name(words[0], TITLE) ||
	    !read_number(words[1], UINT32_MAX, &version))
		return cc_error(-EINVAL, "it is no tuning file, which begins with \"" TITLE " %d\"",
				VERSION);
	if (version > VERSION)
		return cc_error(-EINVAL, "it has version %s, and this collcomm reads up to %d",
				words[1], VERSION);
	return 0;
}

static int read_line(struct cc_tunings *tunings, char *line, bool *titled)
{
	char *words[MAX_WORDS + 1], *rest;
	int nwords = 0;

	*strchrnul(line, '#') = '\0';
	while (nwords <= MAX_WORDS &&
	       (words[nwords] = strtok_r(nwords ? NULL : line, " \t", &rest)))
		nwords++;
	if (!nwords)
		return 0;
	if (!*titled) {
		*titled = true;
		return read_title(words, nwords);
	}
	if (nwords == 2 && !strcasecmp(words[0], "ranks"))
		return read_ranks(tunings, words[1]);
	if (nwords != MAX_WORDS || !tunings->count)
		return cc_error(-EINVAL,
				"a line must be \"ranks N\", or after that \"COLLECTIVE CROSSOVER BYTES\"");
	return read_crossover(&tunings->list[tunings->count - 1], words);
}

static int read_text(struct cc_tunings *tunings, char *text, const char *path)
{
	bool titled = false;

	for (char *end = text; (end = strchr(end, '\r')); end++)
		*end = end[1] == '\n' ? ' ' : '\n';
	for (int number = 1; text; number++)
		if (read_line(tunings, strsep(&text, "\n"), &titled))
			return cc_error(-EINVAL, "%.200s, line %d: %s", path, number,
					cc_error_text());
	return titled ? 0 : cc_error(-EINVAL, "%.200s is empty, and no tuning file", path);
}

/* Without waiting for a FIFO's writer. */
static int load(struct cc_table_text *text, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t length = fd < 0 ? -1 :
				  TEMP_FAILURE_RETRY(read(fd, text->bytes, MAX_FILE_BYTES + 1));
	int err = length < 0 ? cc_system_error("read the tuning file %.200s", path) : 0;

	if (fd >= 0)
		close(fd);
	if (length <= 0)
		return err;
	if (length > (ssize_t)MAX_FILE_BYTES)
		return cc_error(-EINVAL, "%.200s is no tuning file, which is text of up to 64 KiB",
				path);
	text->length = length;
	err = cc_table_decode_text(text);
	return err ? cc_error(err, "the tuning file %.200s: %s", path, cc_error_text()) : 0;
}

int cc_tunings_read(struct cc_tunings *tunings, const char *path)
{
	struct cc_table_text text = { .bytes = malloc(MAX_FILE_BYTES + 1) };
	int err;

	if (!text.bytes)
		return cc_error(-ENOMEM, "no memory to read a tuning file");
	tunings->count = 0;
	err = load(&text, path);
	if (!err) {
		text.bytes[text.length] = '\0';
		err = read_text(tunings, text.bytes, path);
	}
	free(text.bytes);
	return err;
}

static void write_section(const struct cc_crossovers *crossovers, FILE *file)
{
	fprintf(file, "\nranks %u\n", crossovers->nranks);
	for (int crossover = 0; crossover < CC_CROSSOVERS; crossover++) {
		for (int row = 0; row < CC_TUNED_ROWS; row++) {
			unsigned int shift = crossovers->shift[row][crossover];

			if (shift == CC_UNTUNED)
				continue;
			fprintf(file, "%-20s %-11s ", cc_tuned_row_names[row],
				cc_crossover_names[crossover]);
			if (shift == CC_NEVER_CROSSED)
				fputs("never\n", file);
			else
				fprintf(file, "%" PRIu64 "\n", (uint64_t)1 << shift);
		}
	}
}

void cc_tunings_write(const struct cc_tunings *tunings, FILE *file)
{
	fprintf(file, TITLE " %d\n", VERSION);
	for (unsigned int i = 0; i < tunings->count; i++)
		write_section(&tunings->list[i], file);
}

struct cc_crossovers cc_tunings_find(const struct cc_tunings *tunings, unsigned int nranks)
{
	for (unsigned int i = 0; i < tunings->count; i++)
		if (tunings->list[i].nranks == nranks)
			return tunings->list[i];
	return (struct cc_crossovers){};
}

int cc_tunings_add(struct cc_tunings *tunings, const struct cc_crossovers *crossovers)
{
	unsigned int i = 0;

	while (i < tunings->count && tunings->list[i].nranks != crossovers->nranks)
		i++;
	if (i == CC_MAX_TUNINGS)
		return cc_error(-EINVAL, "a tuning file has at most %d sections", CC_MAX_TUNINGS);
	tunings->list[i] = *crossovers;
	tunings->count += i == tunings->count;
	return 0;
}
