// SPDX-License-Identifier: MIT
/*
 * What tracing costs an AllReduce. The baseline is a build of the library with no tests for it,
 * loaded beside the real one from BENCH_UNTRACED. Traces go to BENCH_TRACE_DIR.
 *
 * Where a communicator's memory lies moves its time by more than tracing that is off does, so each
 * library has several, and a round uses them all.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "versus_mpi.h"

#define COMMS 8

enum {
	LEVEL_0,
	LEVEL_1,
	OFF,
	ABSENT
};

static const struct contender contenders[] = {
	{ "absent", .variant = ABSENT },
	{ "off", .variant = OFF },
	{ "level-0", .variant = LEVEL_0 },
	{ "level-1", .variant = LEVEL_1 },
	{},
};

static struct library {
	typeof(collcomm_init) *init;
	typeof(collcomm_allreduce) *allreduce;
	typeof(collcomm_destroy) *destroy;
	struct collcomm_comm *comms[COMMS];
} libraries[2] = { { collcomm_init, collcomm_allreduce, collcomm_destroy } };

static void open_libraries(size_t room)
{
	const char *path = getenv("BENCH_UNTRACED");
	void *untraced = path ? dlopen(path, RTLD_NOW) : NULL;

	if (!untraced)
		die("BENCH_UNTRACED must name a build of the library");
	libraries[1].init = dlsym(untraced, "collcomm_init");
	libraries[1].allreduce = dlsym(untraced, "collcomm_allreduce");
	libraries[1].destroy = dlsym(untraced, "collcomm_destroy");
	if (!libraries[1].init || libraries[1].init == collcomm_init)
		die("BENCH_UNTRACED must name another build of the library");
	for (int i = 0; i < 2 * COMMS; i++) {
		struct collcomm_config config = config_for_all();

		require(libraries[i % 2].init(&libraries[i % 2].comms[i / 2], &config));
	}
}

static void close_libraries(void)
{
	for (int i = 0; i < 2 * COMMS; i++)
		require(libraries[i % 2].destroy(libraries[i % 2].comms[i / 2]));
}

static const struct library *choose_library(const struct trial *trial)
{
	int variant = trial->contender->variant;

	for (int i = 0; i < COMMS; i++)
		require(variant >= OFF ? collcomm_trace_stop(libraries->comms[i]) :
					 collcomm_trace_start(libraries->comms[i],
							      getenv("BENCH_TRACE_DIR"), variant));
	return &libraries[variant == ABSENT];
}

static void call(const struct trial *trial, const struct library *library, int index)
{
	require(library->allreduce(trial->send, trial->recv, trial->bytes / 4, COLLCOMM_FLOAT32,
				   COLLCOMM_SUM, library->comms[index], NULL));
}

static double time_loop(struct trial *trial, bool calling)
{
	const struct library *library = choose_library(trial);
	double start = start_together(), time;
	bool wrong = false;

	for (int index = 0; index < COMMS; index++) {
		for (long i = 0; i < trial->calls; i++) {
			write_words(trial->send, trial->bytes, LINE, trial->inputs[i % VALUES]);
			if (calling)
				call(trial, library, index);
			wrong |= words_differ(trial->recv, trial->bytes, LINE,
					      trial->results[i % VALUES]);
		}
	}
	time = time_since(start);
	require_right(calling && wrong);
	return time / trial->calls / COMMS;
}

static void check(struct trial *trial)
{
	write_words(trial->send, trial->bytes, 4, trial->inputs[1]);
	memset(trial->recv, 0, trial->bytes);
	call(trial, choose_library(trial), 0);
	require_right(words_differ(trial->recv, trial->bytes, 4, trial->results[1]));
}

static bool prepare(struct trial *trial)
{
	for (int i = 0; i < VALUES; i++) {
		trial->inputs[i] = word_of(COLLCOMM_FLOAT32, i + 1 + rank);
		trial->results[i] = word_of(COLLCOMM_FLOAT32, 2 * i + 3);
	}
	return true;
}

const struct suite tracing_suite = {
	.name = "tracing",
	.contenders = contenders,
	.open = open_libraries,
	.close = close_libraries,
	.prepare = prepare,
	.check = check,
	.time_loop = time_loop,
};
