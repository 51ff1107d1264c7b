// SPDX-License-Identifier: MIT
/*
 * Times collcomm and an MPI in one process, in alternating rounds of a few milliseconds, and prints
 * every round as JSON for bench.py. Documentation/performance.rst gives the method.
 *
 * Usage: versus_mpi CONTENDER,... BYTES...
 */
#include <collcomm.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ROUNDS 21
#define ROUND_NS 3e6
#define LINE 64
#define PAGE 4096
#define CHANNELS 4096
/* Inputs cycle through this many values, so that a stale result is a wrong one. */
#define VALUES 4

struct contender {
	const char *name;
	enum collcomm_dtype dtype;
	bool mpi;
	bool window;
	bool untouched;
	bool offset;
	size_t channels; /* 0: not quantized */
};

static const struct contender contenders[] = {
	{ "mpi", COLLCOMM_FLOAT32, .mpi = true },
	{ "ordinary", COLLCOMM_FLOAT32, .window = false },
	{ "window", COLLCOMM_FLOAT32, .window = true },
	{ "mpi-untouched", COLLCOMM_FLOAT32, .mpi = true, .untouched = true },
	{ "ordinary-untouched", COLLCOMM_FLOAT32, .untouched = true },
	{ "window-untouched", COLLCOMM_FLOAT32, .window = true, .untouched = true },
	{ "bfloat16", COLLCOMM_BFLOAT16, .window = false },
	{ "float16", COLLCOMM_FLOAT16, .window = false },
	{ "per-tensor", COLLCOMM_FLOAT16, .channels = 1 },
	{ "per-channel", COLLCOMM_FLOAT16, .channels = CHANNELS },
	{ "per-tensor+offset", COLLCOMM_FLOAT16, .offset = true, .channels = 1 },
	{ "per-channel+offset", COLLCOMM_FLOAT16, .offset = true, .channels = CHANNELS },
};

#define CONTENDERS (sizeof(contenders) / sizeof(struct contender))

/* One contender at one size, which is that of the result. */
struct trial {
	const struct contender *contender;
	char *send;
	char *recv;
	size_t bytes;
	size_t send_bytes;
	size_t count;
	struct collcomm_quant quant;
	uint32_t inputs[VALUES]; /* a word of this rank's input, and of the result */
	uint32_t results[VALUES];
	long calls;
	double times[ROUNDS];
};

static struct collcomm_comm *comm;
static int rank, nranks;

static void die(const char *why)
{
	fprintf(stderr, "versus_mpi: %s\n", why);
	MPI_Abort(MPI_COMM_WORLD, 1);
	exit(1);
}

static void require(int err)
{
	if (err)
		die(collcomm_last_error());
}

static int allgather(const void *mine, void *all, size_t size, void *arg)
{
	return MPI_Allgather(mine, size, MPI_BYTE, all, size, MPI_BYTE, MPI_COMM_WORLD);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

/* A 32-bit word whose every element is @value, a small number above 0. */
static uint32_t word_of(enum collcomm_dtype dtype, float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	if (dtype == COLLCOMM_BFLOAT16)
		return (bits >> 16) * 0x10001;
	if (dtype == COLLCOMM_FLOAT16)
		return ((bits >> 13) - ((127 - 15) << 10)) * 0x10001;
	return bits;
}

static void call(const struct trial *trial)
{
	if (trial->contender->mpi)
		MPI_Allreduce(trial->send, trial->recv, trial->count, MPI_FLOAT, MPI_SUM,
			      MPI_COMM_WORLD);
	else if (trial->contender->channels)
		require(collcomm_allreduce_quant((int8_t *)trial->send, trial->recv, trial->count,
						 &trial->quant, comm, NULL));
	else
		require(collcomm_allreduce(trial->send, trial->recv, trial->count,
					   trial->contender->dtype, COLLCOMM_SUM, comm, NULL));
}

static void write_words(char *buffer, size_t bytes, size_t stride, uint32_t word)
{
	for (size_t at = 0; at < bytes; at += stride)
		__atomic_store_n((uint32_t *)(buffer + at), word, __ATOMIC_RELAXED);
}

static bool words_differ(const char *buffer, size_t bytes, size_t stride, uint32_t word)
{
	uint32_t difference = 0;

	for (size_t at = 0; at < bytes; at += stride)
		difference |= __atomic_load_n((uint32_t *)(buffer + at), __ATOMIC_RELAXED) ^ word;
	return difference;
}

/* Nanoseconds for each call, from the first rank's start to the last rank's end. */
static double __attribute__((noinline)) time_loop(const struct trial *trial, bool calling)
{
	size_t touched = trial->contender->untouched ? 0 : trial->bytes;
	size_t narrowing = trial->contender->channels ? 2 : 1;
	double span[2];
	bool wrong = false;

	MPI_Barrier(MPI_COMM_WORLD);
	span[0] = -now();
	for (long i = 0; i < trial->calls; i++) {
		write_words(trial->send, touched / narrowing, LINE / narrowing,
			    trial->inputs[i % VALUES]);
		if (calling)
			call(trial);
		wrong |= words_differ(trial->recv, touched, LINE, trial->results[i % VALUES]);
	}
	span[1] = now();
	if (calling && wrong)
		die("a result is wrong");
	MPI_Allreduce(MPI_IN_PLACE, span, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	return (span[1] + span[0]) / trial->calls;
}

/* The loop checks a word of each line at every call. This checks all, and warms the path. */
static void check_whole(const struct trial *trial)
{
	write_words(trial->send, trial->send_bytes, 4, trial->inputs[1]);
	memset(trial->recv, 0, trial->bytes);
	call(trial);
	if (words_differ(trial->recv, trial->bytes, 4, trial->results[1]))
		die("a result is wrong");
}

static double time_round(const struct trial *trial)
{
	double time;

	check_whole(trial);
	/* The last contender's vector code keeps the clock low for a millisecond or two. */
	if (trial->calls > 1)
		time_loop(trial, true);
	time = time_loop(trial, true);
	return trial->contender->untouched ? time : time - time_loop(trial, false);
}

static void prepare(struct trial *trial, char *memory, size_t room, size_t bytes)
{
	static uint32_t ones[CHANNELS / 2];
	const struct contender *contender = trial->contender;

	trial->send = memory;
	trial->recv = memory + room;
	trial->bytes = bytes;
	trial->count = bytes / (contender->dtype == COLLCOMM_FLOAT32 ? 4 : 2);
	trial->send_bytes = contender->channels ? trial->count : bytes;
	write_words((char *)ones, sizeof(ones), 4, word_of(COLLCOMM_FLOAT16, 1));
	trial->quant = (struct collcomm_quant){ ones, contender->offset ? ones : NULL,
						contender->channels, contender->dtype, 0 };
	for (int i = 0; i < VALUES; i++) {
		int mine = i + 1 + !rank;

		trial->inputs[i] = contender->channels ? (mine - contender->offset) * 0x01010101U :
							 word_of(contender->dtype, mine);
		trial->results[i] = word_of(contender->dtype, (i + 1) * nranks + 1);
	}
	check_whole(trial);
	trial->calls = 1;
	for (int pass = 0; pass < 3; pass++)
		trial->calls = 1 + ROUND_NS / time_loop(trial, true);
}

static void print_trials(const struct trial *trials, size_t ntrials)
{
	printf("{\"bytes\": %zu, \"ns\": {", trials->bytes);
	for (size_t i = 0; i < ntrials; i++) {
		printf("%s\"%s\": [", i ? ", " : "", trials[i].contender->name);
		for (int round = 0; round < ROUNDS; round++)
			printf("%s%.1f", round ? ", " : "", trials[i].times[round]);
		putchar(']');
	}
	puts("}}");
	fflush(stdout);
}

static bool is_listed(const char *list, const char *name)
{
	while (*list) {
		size_t length = strcspn(list, ",");

		if (length == strlen(name) && !strncmp(list, name, length))
			return true;
		list += length + (list[length] == ',');
	}
	return false;
}

static void compare(const char *names, size_t bytes)
{
	size_t room = (bytes + PAGE - 1) / PAGE * PAGE, ntrials = 0;
	void *ordinary = aligned_alloc(PAGE, 2 * room), *shared;
	struct trial trials[CONTENDERS];
	struct collcomm_window *window;

	if (!ordinary || !bytes || bytes % 8 || bytes > (size_t)1 << 32)
		die("a size must be a multiple of 8 bytes, up to 4 GiB, that fits in memory");
	require(collcomm_mem_alloc(&shared, 2 * room));
	require(collcomm_window_register(comm, shared, 2 * room, &window,
					 COLLCOMM_WINDOW_SYMMETRIC));
	for (const struct contender *next = contenders; next < contenders + CONTENDERS; next++) {
		if (!is_listed(names, next->name) || (next->channels && bytes / 2 % next->channels))
			continue;
		trials[ntrials].contender = next;
		prepare(&trials[ntrials++], next->window ? shared : ordinary, room, bytes);
	}
	for (int round = 0; round < ROUNDS; round++) {
		for (size_t turn = 0; turn < ntrials; turn++) {
			struct trial *trial = &trials[(turn + round) % ntrials];

			trial->times[round] = time_round(trial);
		}
	}
	if (!rank && ntrials)
		print_trials(trials, ntrials);
	require(collcomm_window_deregister(comm, window));
	require(collcomm_mem_free(shared));
	free(ordinary);
}

int main(int argc, char **argv)
{
	struct collcomm_config config = COLLCOMM_CONFIG_INIT;
	char version[MPI_MAX_LIBRARY_VERSION_STRING];
	int length;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &nranks);
	if (argc < 3)
		die("usage: versus_mpi CONTENDER,... BYTES...");
	config.rank = rank;
	config.nranks = nranks;
	config.exchange = allgather;
	require(collcomm_init(&comm, &config));
	MPI_Get_library_version(version, &length);
	if (!rank)
		printf("# %.*s\n", (int)strcspn(version, ",\n"), version);
	for (int i = 2; i < argc; i++)
		compare(argv[1], strtoull(argv[i], NULL, 10));
	collcomm_destroy(comm);
	return MPI_Finalize();
}
