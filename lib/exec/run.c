// SPDX-License-Identifier: MIT
#include <errno.h>

#include "exec/header.h"
#include "exec/task.h"

/* The smallest page size of any host. */
#define TOUCH_STRIDE (4 * CC_KIB)

/* Where a rank's buffers are, sent beside its header. Window 0 is none. */
struct placement {
	uint64_t input_window;
	uint64_t input_offset;
	uint64_t output_window;
	uint64_t output_offset;
};

/* A page lands on the NUMA node of the first rank to write it, and costs nothing until then. */
static __cold void touch_slots(struct cc_engine *engine)
{
	const struct cc_transport *transport = &engine->transport;
	size_t first = cc_slot_home(transport->nranks, false, transport->rank, 0);
	size_t bytes = (transport->nranks + 1) * transport->slot_stride;

	for (size_t lane = 0; lane < CC_MAX_PLANES; lane++) {
		char *slots = transport->slots + lane * transport->lane_stride +
			      first * transport->slot_stride;

		for (size_t offset = 0; offset < bytes; offset += TOUCH_STRIDE)
			WRITE_ONCE(slots[offset], 0);
	}
	engine->slots_touched = true;
}

static void adopt_plan(struct cc_run *run, struct cc_choice choice)
{
	const struct cc_reduction *reduction = run->reduction;
	struct cc_engine *engine = run->engine;
	const struct cc_plan *plan = &engine->plans[choice.algorithm];
	bool staged = plan->algorithm->path == CC_STAGED;
	size_t largest = staged ? engine->transport.slot_bytes : CC_ZERO_COPY_CHUNK;

	if (unlikely(!engine->slots_touched) && staged && plan->nranks > 1)
		touch_slots(engine);
	run->plan = plan;
	run->nplanes = choice.nplanes;
	run->slicing = cc_slice(reduction->count, (size_t)choice.nplanes * plan->nchunks,
				largest >> cc_slot_shift(plan, reduction),
				CC_LINE >> reduction->input_shift);
	memset(run->planes, 0, sizeof(run->planes));
	engine->peers[plan->rank].input = reduction->input;
	engine->peers[plan->rank].output = reduction->output;
}

static bool in_windows(const struct cc_reduction *reduction)
{
	return reduction->input_window && reduction->output_window;
}

static struct placement own_placement(const struct cc_run *run)
{
	const struct cc_reduction *reduction = run->reduction;
	const struct cc_window *input = reduction->input_window, *output = reduction->output_window;
	unsigned int me = run->engine->transport.rank;

	if (!in_windows(reduction))
		return (struct placement){};
	return (struct placement){ input->id, reduction->input - input->views[me].base, output->id,
				   reduction->output - output->views[me].base };
}

static int enter_windows(struct cc_engine *engine)
{
	WRITE_ONCE(engine->self->in_windows, cc_windows_mark(engine));
	/* Orders the mark before the look. Pairs with the barrier in cc_await_sibling_threads(). */
	smp_mb();
	return cc_check_failure(engine);
}

static int leave_windows(struct cc_engine *engine, int err)
{
	/* Pairs with the acquire in cc_await_sibling_threads(). */
	smp_store_release(&engine->self->in_windows, 0);
	/*
	 * A peer that gave up has returned to its caller, which may have changed the input that
	 * this rank, or one that served it, was reading. Orders those reads before the look. Pairs
	 * with that peer's barrier in cc_wake_all(), or its acquire in cc_read_failure().
	 */
	smp_mb();
	return err ?: cc_check_failure(engine);
}

/* With all headers in, every rank sees the same placements, and so chooses the same plan. */
static int settle_plan(struct cc_run *run)
{
	const struct cc_reduction *reduction = run->reduction;
	const struct placement mine = own_placement(run);
	struct cc_engine *engine = run->engine;
	struct cc_choice choice;
	bool in_place = false;

	for (unsigned int rank = 0; rank < engine->transport.nranks; rank++) {
		const struct cc_window_view *input = &reduction->input_window->views[rank];
		const struct cc_window_view *output = &reduction->output_window->views[rank];
		struct placement its = mine;

		if (rank != engine->transport.rank)
			memcpy(&its, cc_data_from(engine, rank, sizeof(its)), sizeof(its));
		if (its.input_window != mine.input_window ||
		    its.output_window != mine.output_window) {
			adopt_plan(run, reduction->options->staged);
			return 0;
		}
		if (!cc_fits(its.input_offset, reduction->count << reduction->input_shift,
			     input->size) ||
		    !cc_fits(its.output_offset, reduction->count << reduction->output_shift,
			     output->size))
			return cc_fail_here(engine,
					    cc_error(-EPROTO,
						     "rank %u's buffer is outside its window",
						     rank));
		engine->peers[rank].input = input->base + its.input_offset;
		engine->peers[rank].output = output->base + its.output_offset;
		in_place |= its.input_window == its.output_window &&
			    its.input_offset == its.output_offset;
	}
	choice = reduction->options->zero_copy[in_place];
	if (choice.algorithm == CC_ALGORITHMS) {
		adopt_plan(run, reduction->options->staged);
		return 0;
	}
	adopt_plan(run, choice);
	return enter_windows(engine);
}

static __always_inline int agree(struct cc_run *run)
{
	return cc_check_headers(run->engine, &run->reduction->call, &run->headers_checked,
				&run->obstacles);
}

static void notify_record(struct cc_run *run, unsigned int plane, const struct cc_task *task)
{
	const struct cc_place *peers = run->plan->places + task->first;
	struct cc_engine *engine = run->engine;

	if (!plane && run->header_rings) {
		run->header_rings = false;
		cc_post_headers(engine, &run->reduction->call, "", 0);
		return;
	}
	for (unsigned int i = 0; i < task->nsrc; i++) {
		struct cc_peer *peer = &engine->peers[peers[i].rank];

		cc_ring(&peer->bells_out->lane[plane], ++peer->rung[plane]);
	}
	cc_fence_rings();
	for (unsigned int i = 0; i < task->nsrc; i++)
		cc_wake_if_waiting(&engine->transport, peers[i].rank);
}

static int notify_wait(struct cc_run *run, unsigned int plane, const struct cc_task *task)
{
	const struct cc_place *peers = run->plan->places + task->first;
	unsigned int *next = &run->planes[plane].peer;
	struct cc_engine *engine = run->engine;
	int err = agree(run);

	if (err)
		return err;
	if (!plane && run->header_awaited) {
		run->header_awaited = false;
		return 0;
	}
	/* Lets the misses overlap. */
	for (unsigned int i = *next + 1; !*next && i < task->nsrc; i++)
		__builtin_prefetch(engine->peers[peers[i].rank].bells_in);
	for (; *next < task->nsrc; ++*next) {
		struct cc_peer *peer = &engine->peers[peers[*next].rank];
		uint32_t seen = cc_rung(&peer->bells_in->lane[plane]);

		if (!cc_reached(seen, peer->consumed[plane] + 1))
			return cc_block_on(&run->obstacles, &peer->bells_in->lane[plane], seen,
					   peers[*next].rank);
		peer->consumed[plane]++;
	}
	*next = 0;
	return 0;
}

static int step_plane(struct cc_run *run, unsigned int plane)
{
	struct cc_plane *at = &run->planes[plane];
	const struct cc_plan *plan = run->plan;
	int err = 0;

	while (!err && at->round < run->slicing.rounds) {
		for (; at->task < plan->ntasks; at->task++) {
			const struct cc_task *task = &plan->tasks[at->task];

			if (task->kind == CC_NOTIFY_WAIT)
				err = notify_wait(run, plane, task);
			else if (task->kind == CC_NOTIFY_RECORD)
				notify_record(run, plane, task);
			else
				cc_move(run, plane, task);
			if (err)
				return err;
		}
		for (unsigned int lane = 0; lane <= plan->algorithm->both_lanes; lane++)
			run->engine->swapped[plane + lane] ^= plan->algorithm->swaps;
		at->task = 0;
		if (++at->round < run->slicing.rounds)
			err = cc_check_failure(run->engine);
	}
	return err;
}

static int step_planes(struct cc_run *run)
{
	int err = run->plan ? 0 : agree(run) ?: settle_plan(run);

	if (err)
		return err;
	for (unsigned int plane = 0; plane < run->nplanes; plane++) {
		err = step_plane(run, plane);
		if (err < 0)
			return err;
	}
	/* The timeout runs anew after each step, but once for all headers. */
	if (run->headers_checked == run->engine->transport.nranks)
		run->obstacles.since = 0;
	return run->obstacles.count ? CC_BLOCKED : 0;
}

static void start_planes(struct cc_run *run)
{
	const struct cc_reduction *reduction = run->reduction;
	bool windows_matter = reduction->options->zero_copy[false].algorithm != CC_ALGORITHMS;
	struct placement placement = {};

	run->plan = NULL;
	run->nplanes = 0;
	run->obstacles.announced = NULL;
	run->obstacles.announced_bytes = 0;
	if (windows_matter && in_windows(reduction))
		placement = own_placement(run);
	else
		adopt_plan(run, reduction->options->staged);
	run->header_rings = !windows_matter && run->plan->opens_with_all;
	run->header_awaited = run->header_rings;
	if (!run->header_rings)
		cc_post_headers(run->engine, &reduction->call, &placement, sizeof(placement));
}

/*
 * The fused plan's Memcpy and Notify Record are the posting of the headers, and its Notify Wait is
 * their check. The fold is made ready while they are on their way.
 */
static __always_inline void start_fused(struct cc_run *run)
{
	const struct cc_reduction *reduction = run->reduction;
	size_t bytes = reduction->count << reduction->input_shift;
	struct cc_engine *engine = run->engine;
	unsigned int n = engine->transport.nranks;

	cc_post_headers(engine, &reduction->call, reduction->input, bytes);
	run->plan = &engine->plans[CC_ONE_SHOT_FUSED];
	for (unsigned int rank = 0; rank < n; rank++)
		engine->sources[rank] = cc_data_from(engine, rank, bytes);
	engine->sources[engine->transport.rank] = reduction->input;
	engine->destinations[0] = reduction->output;
	run->fold = (struct cc_fold){
		.src = engine->sources,
		.dst = engine->destinations,
		.count = reduction->count,
		.nsrc = n,
		.ndst = 1,
		.divisor = n,
		.scales = engine->scales,
		.period = reduction->period,
	};
	run->obstacles.announced_bytes = cc_bytes_beyond_header(bytes);
	engine->staged_bytes += (n - 1) * bytes;
	engine->peer_bytes += (n - 1) * bytes;
}

static __always_inline int step_fused(struct cc_run *run)
{
	int err = agree(run);

	if (!err)
		cc_fold_in_default_mode(run->reduction->fold, &run->fold);
	else if (err == CC_BLOCKED)
		run->obstacles.announced = run->engine->sources[run->headers_checked];
	return err;
}

static __always_inline void start(struct cc_run *run, struct cc_engine *engine,
				  const struct cc_reduction *reduction, bool fused)
{
	run->engine = engine;
	run->reduction = reduction;
	run->headers_checked = 0;
	run->obstacles.since = 0;
	if (fused)
		start_fused(run);
	else
		start_planes(run);
}

/* Never waits, so one thread can advance many runs. Returns 0, CC_BLOCKED or an error. */
static __always_inline int step(struct cc_run *run, bool fused)
{
	run->obstacles.count = 0;
	return fused ? step_fused(run) : step_planes(run);
}

static __always_inline int finish(struct cc_run *run, int err, bool fused)
{
	if (!fused && run->plan && run->plan->algorithm->path == CC_ZERO_COPY)
		err = leave_windows(run->engine, err);
	if (unlikely(err || !run->plan))
		return err;
	run->engine->last_algorithm = run->plan->algorithm;
	cc_end_exchange(run->engine);
	return 0;
}

static __always_inline int execute(struct cc_engine *engine, const struct cc_reduction *reduction,
				   bool fused)
{
	struct cc_run run;
	int err;

	start(&run, engine, reduction, fused);
	for (;;) {
		err = step(&run, fused);
		if (err != CC_BLOCKED)
			break;
		err = cc_wait(engine, &run.obstacles);
		if (unlikely(err))
			break;
	}
	return finish(&run, err, fused);
}

int cc_execute(struct cc_engine *engine, const struct cc_reduction *reduction)
{
	if (reduction->options->staged.algorithm == CC_ONE_SHOT_FUSED)
		return execute(engine, reduction, true);
	return execute(engine, reduction, false);
}
