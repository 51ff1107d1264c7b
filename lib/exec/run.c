// SPDX-License-Identifier: MIT
#include "exec/header.h"
#include "exec/placement.h"
#include "exec/task.h"

/* The smallest page size of any host. */
#define TOUCH_STRIDE (4 * CC_KIB)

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

static int enter_windows(struct cc_engine *engine)
{
	WRITE_ONCE(engine->self->in_windows, cc_windows_mark(engine));
	/* Orders the mark before the look. Pairs with the barrier in cc_await_sibling_threads(). */
	smp_mb();
	return cc_check_failure(engine);
}

static int leave_windows(struct cc_engine *engine, int err)
{
	struct cc_transport *transport = &engine->transport;

	/* Pairs with the acquire in cc_await_sibling_threads(). */
	smp_store_release(&engine->self->in_windows, 0);
	/*
	 * A peer that gave up has returned to its caller, which may have changed the input that
	 * this rank, or one that served it, was reading. Orders those reads before the look. Pairs
	 * with that peer's barrier in cc_wake_all(), or its acquire in cc_read_failure().
	 */
	smp_mb();
	err = err ?: cc_check_failure(engine);
	/* A rank that died after its last ring may have taken pages that were still being read. */
	if (!err && transport->ops->pins_lost && transport->ops->pins_lost(transport))
		err = cc_check_peers(engine, CC_ALL_PEERS);
	return err;
}

static struct cc_reduction part_of(const struct cc_reduction *whole, size_t first, size_t count)
{
	struct cc_reduction part = *whole;

	part.input += first << whole->input_shift;
	part.output += first << whole->output_shift;
	part.count = count;
	part.phase = whole->period ? (whole->phase + first) % whole->period : 0;
	return part;
}

/* A rank with no placement need not hear the others': they will all stage. */
static void announce_placement(struct cc_run *run)
{
	if (!cc_is_placed(&run->placement))
		adopt_plan(run, run->reduction->options->staged);
	cc_post_headers(run->engine, &run->reduction->call, &run->placement,
			sizeof(run->placement));
}

/* With all headers in, every rank sees the same placements, and so chooses the same plan. */
static int settle_plan(struct cc_run *run)
{
	const struct cc_reduction *reduction = run->reduction;
	struct cc_choice choice;
	int verdict = cc_read_placements(run, &choice);

	if (verdict < 0)
		return verdict;
	if (verdict == CC_CONFIRM) {
		cc_end_exchange(run->engine);
		run->headers_checked = 0;
		run->confirming = true;
		announce_placement(run);
		return 0;
	}
	if (verdict == CC_STAGE) {
		adopt_plan(run, reduction->options->staged);
		return 0;
	}
	run->middle = part_of(reduction, run->edges.head,
			      reduction->count - run->edges.head - run->edges.tail);
	run->reduction = &run->middle;
	adopt_plan(run, choice);
	return enter_windows(run->engine);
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
	int err = 0;

	while (!err && !run->plan)
		err = agree(run) ?: settle_plan(run);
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

	run->plan = NULL;
	run->nplanes = 0;
	run->obstacles.announced = NULL;
	run->obstacles.announced_bytes = 0;
	run->header_rings = false;
	run->confirming = false;
	run->edges = (struct cc_edges){};
	if (reduction->options->zero_copy[false].algorithm != CC_ALGORITHMS) {
		cc_place(run);
		announce_placement(run);
	} else {
		adopt_plan(run, reduction->options->staged);
		run->header_rings = run->plan->opens_with_all;
		if (!run->header_rings)
			cc_post_headers(run->engine, &reduction->call, "", 0);
	}
	run->header_awaited = run->header_rings;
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
		.phase = reduction->phase,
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

static __always_inline int execute(struct cc_run *run, struct cc_engine *engine,
				   const struct cc_reduction *reduction, bool fused)
{
	int err;

	start(run, engine, reduction, fused);
	for (;;) {
		err = step(run, fused);
		if (err != CC_BLOCKED)
			break;
		err = cc_wait(engine, &run->obstacles);
		if (unlikely(err))
			break;
	}
	return finish(run, err, fused);
}

static int execute_planes(struct cc_run *run, struct cc_engine *engine,
			  const struct cc_reduction *reduction)
{
	return execute(run, engine, reduction, false);
}

static int execute_fused(struct cc_engine *engine, const struct cc_reduction *reduction)
{
	struct cc_run run;

	return execute(&run, engine, reduction, true);
}

static int execute_edge(struct cc_engine *engine, const struct cc_reduction *whole, size_t first,
			size_t count)
{
	struct cc_reduction edge = part_of(whole, first, count);
	struct cc_run run;

	if (!count)
		return 0;
	edge.options = cc_table_find(&engine->table, edge.arithmetic, count << edge.output_shift);
	edge.distance = CC_NEAR;
	edge.may_lend = false;
	edge.input_window = NULL;
	edge.output_window = NULL;
	if (edge.options->staged.algorithm == CC_ONE_SHOT_FUSED)
		return execute_fused(engine, &edge);
	return execute_planes(&run, engine, &edge);
}

static int execute_with_edges(struct cc_engine *engine, const struct cc_reduction *reduction)
{
	struct cc_run run;
	int err = execute_planes(&run, engine, reduction);

	if (err || likely(!run.edges.head && !run.edges.tail))
		return err;
	err = execute_edge(engine, reduction, 0, run.edges.head);
	err = err   ?:
		      execute_edge(engine, reduction, reduction->count - run.edges.tail,
				   run.edges.tail);
	engine->last_algorithm = run.plan->algorithm;
	return err;
}

int cc_execute(struct cc_engine *engine, const struct cc_reduction *reduction)
{
	if (reduction->options->staged.algorithm == CC_ONE_SHOT_FUSED)
		return execute_fused(engine, reduction);
	return execute_with_edges(engine, reduction);
}
