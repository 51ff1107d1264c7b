// SPDX-License-Identifier: MIT
#include "collective/collective.h"
#include "collective/header.h"

static bool has_bands(const struct cc_call *call)
{
	return call->quant && call->count;
}

static void start_run(struct cc_progress *progress, enum cc_part part)
{
	progress->stage = CC_RUNNING;
	cc_run_start(&progress->run, part);
}

static void start_band(struct cc_progress *progress)
{
	struct cc_comm *comm = progress->run.comm;

	if (progress->new_scales) {
		progress->stage = CC_SHARING_SCALES;
		if (!cc_post_scales(progress))
			progress->stage = CC_STARVED;
		if (comm->transport.net)
			return;
	}
	progress->run.call = &progress->band;
	start_run(progress, CC_MIDDLE);
}

void cc_collective_start(struct cc_progress *progress, struct cc_comm *comm, struct cc_call *call,
			 struct cc_obstacles *obstacles)
{
	struct cc_run *run = &progress->run;

	call->signature.turn = comm->turn;
	progress->call = call;
	run->comm = comm;
	run->call = call;
	run->obstacles = obstacles;
	if (call->uneven) {
		progress->stage = cc_post_counts(run, call) ? CC_COUNTING : CC_STARVED;
	} else if (has_bands(call)) {
		progress->at = (struct cc_band){};
		cc_next_band(progress);
		start_band(progress);
	} else {
		start_run(progress, CC_MIDDLE);
	}
}

/* Starts what follows the run that has ended, if anything does. */
static int go_on(struct cc_progress *progress)
{
	struct cc_run *run = &progress->run;
	enum cc_part part = CC_MIDDLE;
	int err;

	if (run->part < CC_HEAD && run->edges.head) {
		part = CC_HEAD;
	} else if (run->part < CC_TAIL && run->edges.tail) {
		part = CC_TAIL;
	} else if (likely(!has_bands(progress->call)) || !cc_next_band(progress)) {
		cc_end_turn(run->comm);
		return 0;
	}
	err = cc_check_failure(run->comm);
	if (!err && part == CC_MIDDLE)
		start_band(progress);
	else if (!err)
		start_run(progress, part);
	return err;
}

/* The exchange of counts or of scales. */
static int step_prelude(struct cc_progress *progress)
{
	struct cc_run *run = &progress->run;
	bool counting = progress->stage == CC_COUNTING;
	int err = cc_step_arrivals(run, &progress->call->signature);

	if (!err && counting)
		err = cc_read_counts(run->comm, progress->call);
	if (err)
		return err;
	cc_end_exchange(run->comm);
	run->call = counting ? progress->call : &progress->band;
	start_run(progress, CC_MIDDLE);
	return 0;
}

int cc_collective_step(struct cc_progress *progress)
{
	struct cc_run *run = &progress->run;
	int err = 0;

	while (!err && progress->stage != CC_ENDED) {
		if (unlikely(progress->stage == CC_STARVED))
			return cc_check_any_failure(run->comm);
		if (progress->stage != CC_RUNNING) {
			err = step_prelude(progress);
			continue;
		}
		err = cc_run_step(run);
		if (err)
			break;
		progress->stage = CC_ENDED;
		err = cc_run_finish(run, 0) ?: go_on(progress);
	}
	return err;
}

void cc_collective_abandon(struct cc_progress *progress, int err)
{
	cc_spread_failure(progress->run.comm);
	if (progress->stage == CC_RUNNING)
		cc_run_finish(&progress->run, err);
	progress->stage = CC_ENDED;
}

int cc_execute(struct cc_comm *comm, struct cc_call *call)
{
	struct cc_obstacles obstacles;
	struct cc_progress progress;
	int err;

	cc_obstacles_init(&obstacles, &cc_collective_diagnosis, comm->timeout_ms);
	cc_collective_start(&progress, comm, call, &obstacles);
	err = cc_step_to_end(comm, &obstacles, cc_collective_step(&progress));
	if (unlikely(err))
		cc_collective_abandon(&progress, err);
	return err;
}
