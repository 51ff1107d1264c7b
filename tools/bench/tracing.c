// SPDX-License-Identifier: MIT
/*
 * What tracing costs an AllReduce. The baseline is a build of the library with no tests for it,
 * loaded beside the real one from BENCH_UNTRACED. Traces go to BENCH_TRACE_DIR.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "many_comms.h"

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

static const struct library *chosen;

static void choose_library(const struct trial *trial)
{
	int variant = trial->contender->variant;

	for (int i = 0; i < COMMS; i++)
		require(variant >= OFF ? collcomm_trace_stop(libraries->comms[i]) :
					 collcomm_trace_start(libraries->comms[i],
							      getenv("BENCH_TRACE_DIR"), variant));
	chosen = &libraries[variant == ABSENT];
}

static void call(const struct trial *trial, int index)
{
	require(chosen->allreduce(trial->send, trial->recv, trial->bytes / 4, COLLCOMM_FLOAT32,
				  COLLCOMM_SUM, chosen->comms[index], NULL));
}

static double time_loop(struct trial *trial, bool calling)
{
	choose_library(trial);
	return time_sums(trial, calling, call);
}

static void check(struct trial *trial)
{
	choose_library(trial);
	check_sum(trial, call);
}

const struct suite tracing_suite = {
	.name = "tracing",
	.contenders = contenders,
	.open = open_libraries,
	.close = close_libraries,
	.prepare = prepare_sum,
	.check = check,
	.time_loop = time_loop,
};
