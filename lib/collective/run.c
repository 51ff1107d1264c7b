// SPDX-License-Identifier: MIT
#include "collective/fused.h"
#include "window/offload.h"
#include "collective/placement.h"
#include "window/revoke.h"
#include "collective/task.h"
#include "collective/wide.h"

/* The smallest page size of any host. */
#define TOUCH_STRIDE (4 * CC_KIB)

/* A page lands on the NUMA node of the first rank to write it, and costs nothing until then. */
static __cold void touch_slots(struct cc_comm *comm)
{
	const struct cc_transport *transport = &comm->transport;
	size_t first = cc_slot_home(transport->nranks, false, transport->rank, 0);
	size_t bytes = (transport->nranks + 1) * transport->slot_stride;

	for (size_t lane = 0; lane < CC_MAX_PLANES; lane++) {
		char *slots = transport->slots + lane * transport->lane_stride +
			      first * transport->slot_stride;

		for (size_t offset = 0; offset < bytes; offset += TOUCH_STRIDE)
			WRITE_ONCE(slots[offset], 0);
	}
	comm->slots_touched = true;
}

struct extent {
	size_t first;
	size_t count;
};

/* The run's part of a block of @count elements. */
static struct extent cut(const struct cc_run *run, size_t count)
{
	size_t head = min_size(count, run->edges.head);
	size_t tail = min_size(count - head, run->edges.tail);

	if (run->part == CC_MIDDLE)
		return (struct extent){ head, count - head - tail };
	return run->part == CC_HEAD ? (struct extent){ 0, head } :
				      (struct extent){ count - tail, tail };
}

static void list_blocks(struct cc_run *run)
{
	const struct cc_call *call = run->call;
	struct cc_comm *comm = run->comm;
	struct extent largest = cut(run, call->count);

	run->count = largest.count;
	run->phase = call->period ? largest.first % call->period : 0;
	for (int side = CC_IN; side <= CC_OUT; side++) {
		unsigned int nblocks = cc_count_blocks(call->shape, side, comm->transport.nranks);
		size_t end = 0;

		for (unsigned int block = 0; block < nblocks; block++) {
			size_t count = cc_block_count(call, side, block);
			size_t offset = cc_block_offset(call, side, block, end);
			struct extent part = cut(run, count);

			comm->blocks[side][block] = (struct cc_block){
				cc_displace(call->buffer[side], (offset + part.first)
									<< call->shift[side]),
				part.count
			};
			end = offset + count;
		}
	}
}

static const struct cc_plan *find_plan(struct cc_comm *comm, struct cc_shape shape,
				       enum cc_algorithm_id id)
{
	struct cc_plan *plan = &comm->other_plan;

	if (shape.pattern == CC_PATTERN_ALLREDUCE)
		return &comm->plans[id];
	if (plan->algorithm != &cc_algorithms[id] || plan->shape.pattern != shape.pattern ||
	    plan->shape.root != shape.root)
		cc_plan_rebuild(plan, &cc_algorithms[id], shape);
	return plan;
}

/* Where data flows one way, or to several readers, nobody refills the slot that it has read. */
static void choose_handover(struct cc_run *run, enum cc_algorithm_id id)
{
	struct cc_comm *comm = run->comm;
	struct cc_shape shape = run->call->shape;
	bool one_way = id == CC_ONE_SHOT_PUSHED && cc_has(shape, CC_ROOT_SENDS | CC_ROOT_RECEIVES);
	bool repeats = shape.pattern == comm->last_shape.pattern &&
		       shape.root == comm->last_shape.root;

	run->hands_over = (one_way && !comm->hands_back) || id == CC_ONE_SHOT_SHARED;
	/* Unless the next call is like this one, the reader will refill the last slots itself. */
	run->rounds_handed_back = one_way && comm->hands_back ? run->slicing.rounds - !repeats : 0;
	comm->last_shape = shape;
}

static void adopt_plan(struct cc_run *run, struct cc_choice choice)
{
	struct cc_comm *comm = run->comm;
	const struct cc_plan *plan = find_plan(comm, run->call->shape, choice.algorithm);
	size_t largest = cc_largest_chunk(plan->algorithm, comm->transport.slot_bytes,
					  run->count << run->call->shift[CC_OUT]);

	if (unlikely(!comm->slots_touched) && plan->algorithm->path == CC_STAGED &&
	    plan->nranks > 1)
		touch_slots(comm);
	list_blocks(run);
	run->plan = plan;
	run->algorithm = plan->algorithm;
	run->nplanes = choice.nplanes;
	run->slicing = cc_slice(run->count, (size_t)choice.nplanes * plan->nchunks,
				largest >> cc_slot_shift(plan, run->call),
				CC_LINE >> run->call->shift[CC_IN]);
	choose_handover(run, choice.algorithm);
	memset(run->planes, 0, sizeof(run->planes));
	cc_trace_mark(comm->traced);
}

static int enter_windows(struct cc_comm *comm)
{
	WRITE_ONCE(comm->self->in_windows, cc_windows_mark(comm));
	/* Orders the mark before the look. Pairs with the barrier in cc_await_sibling_threads(). */
	smp_mb();
	return cc_check_failure(comm);
}

static int leave_windows(struct cc_comm *comm, int err)
{
	struct cc_transport *transport = &comm->transport;

	/* Pairs with the acquire in cc_await_sibling_threads(). */
	smp_store_release(&comm->self->in_windows, 0);
	/*
	 * A peer that gave up has returned to its caller, which may have changed the input that
	 * this rank, or one that served it, was reading. Orders those reads before the look. Pairs
	 * with that peer's barrier in cc_wake_all(), or its acquire in cc_read_failure().
	 */
	smp_mb();
	err = err ?: cc_check_failure(comm);
	/* A rank that died after its last ring may have taken pages that were still being read. */
	if (!err && transport->ops->pins_lost && transport->ops->pins_lost(transport))
		err = cc_check_peers(comm);
	return err;
}

/* A rank with no placement need not hear the others': they will all stage. */
static void announce_placement(struct cc_run *run)
{
	if (!run->placement.placed)
		adopt_plan(run, run->options->staged);
	cc_post_headers(run->comm, &run->call->signature, &run->placement, sizeof(run->placement));
}

/* With all headers in, every rank sees the same placements, and so chooses the same plan. */
static int settle_plan(struct cc_run *run)
{
	struct cc_choice choice;
	int verdict = cc_read_placements(run, &choice);

	if (verdict < 0)
		return verdict;
	if (verdict == CC_CONFIRM) {
		cc_end_exchange(run->comm);
		run->headers_checked = 0;
		run->confirming = true;
		announce_placement(run);
		return 0;
	}
	if (verdict == CC_STAGE) {
		adopt_plan(run, run->options->staged);
		return 0;
	}
	adopt_plan(run, choice);
	run->offloads = run->placement.offloads && !run->algorithm->writes_peers;
	return enter_windows(run->comm);
}

static __always_inline int agree(struct cc_run *run)
{
	return cc_await_headers(run->comm, &run->call->signature, &run->headers_checked,
				run->obstacles);
}

static void notify_record(struct cc_run *run, unsigned int plane, const struct cc_task *task)
{
	const struct cc_place *peers = run->plan->places + task->first;
	struct cc_comm *comm = run->comm;

	if (!plane && run->header_rings) {
		run->header_rings = false;
		cc_post_headers(comm, &run->call->signature, "", 0);
		return;
	}
	for (unsigned int i = 0; i < task->nsrc; i++) {
		struct cc_peer *peer = &comm->peers[peers[i].rank];

		cc_ring(&peer->bells_out->lane[plane], ++peer->rung[plane]);
	}
	cc_fence_rings();
	for (unsigned int i = 0; i < task->nsrc; i++)
		cc_wake_if_waiting(&comm->transport, peers[i].rank);
	if (cc_is_traced(comm->traced))
		cc_record_plan_rings(run, plane, task);
}

static int notify_wait(struct cc_run *run, unsigned int plane, const struct cc_task *task)
{
	const struct cc_place *peers = run->plan->places + task->first;
	unsigned int *next = &run->planes[plane].peer;
	struct cc_comm *comm = run->comm;
	int err = agree(run);

	if (err)
		return err;
	if (!plane && run->header_awaited) {
		run->header_awaited = false;
		return 0;
	}
	/* Lets the misses overlap. */
	for (unsigned int i = *next + 1; !*next && i < task->nsrc; i++)
		__builtin_prefetch(comm->peers[peers[i].rank].bells_in);
	for (; *next < task->nsrc; ++*next) {
		struct cc_peer *peer = &comm->peers[peers[*next].rank];
		uint32_t seen = cc_rung(&peer->bells_in->lane[plane]);

		if (!cc_reached(seen, peer->consumed[plane] + 1))
			return cc_block_on(run->obstacles, &peer->bells_in->lane[plane], seen,
					   peers[*next].rank);
		peer->consumed[plane]++;
		if (cc_is_traced(comm->traced))
			cc_record_plan_wait(run, plane, peers[*next].rank);
	}
	*next = 0;
	return 0;
}

static __always_inline int do_task(struct cc_run *run, unsigned int plane,
				   const struct cc_task *task)
{
	if (task->kind == CC_NOTIFY_WAIT)
		return notify_wait(run, plane, task);
	/* Between two rings, no copy of a plan that only pulls depends on another. */
	if (unlikely(run->ncopies) && task->kind != CC_MEMCPY) {
		int err = cc_settle_copies(run);

		if (err)
			return err;
	}
	if (task->kind == CC_NOTIFY_RECORD)
		notify_record(run, plane, task);
	else
		cc_move(run, plane, task);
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

			err = do_task(run, plane, task);
			if (err)
				return err;
		}
		for (unsigned int lane = 0; lane <= plan->algorithm->both_lanes; lane++)
			run->comm->swapped[plane + lane] ^= plan->algorithm->swaps;
		at->task = 0;
		if (++at->round < run->slicing.rounds)
			err = cc_check_failure(run->comm);
	}
	return err;
}

/* It grows with each doorbell that the run consumes, but is 0 until all headers are in. */
static size_t measure_progress(const struct cc_run *run)
{
	size_t progress = run->headers_checked == run->comm->transport.nranks;

	for (unsigned int plane = 0; progress && plane < run->nplanes; plane++) {
		const struct cc_plane *at = &run->planes[plane];

		progress += (at->round * run->plan->ntasks + at->task) * CC_MAX_RANKS + at->peer;
	}
	return progress;
}

static int step_planes(struct cc_run *run)
{
	size_t before = run->obstacles->since ? measure_progress(run) : 0;
	bool writes_peers;
	int err = 0;

	while (!err && !run->plan)
		err = agree(run) ?: settle_plan(run);
	if (err)
		return err;
	writes_peers = run->plan->algorithm->writes_peers;
	if (writes_peers)
		err = cc_begin_peer_stores(run->comm);
	for (unsigned int plane = 0; err >= 0 && plane < run->nplanes; plane++)
		err = step_plane(run, plane);
	if (writes_peers)
		cc_end_peer_stores(run->comm);
	if (err < 0)
		return err;
	/* The timeout runs anew after each step, but once for all headers. */
	if (run->obstacles->since && measure_progress(run) != before)
		run->obstacles->since = 0;
	return run->obstacles->count ? CC_BLOCKED : 0;
}

static void start_planes(struct cc_run *run)
{
	const struct cc_call *call = run->call;
	unsigned int n = run->comm->transport.nranks;
	size_t blocks = cc_has(call->shape, CC_SENDS_EACH | CC_RECEIVES_EACH) ? n : 1;
	bool in_place = call->buffer[CC_IN] == call->buffer[CC_OUT] &&
			cc_uses(call->shape, CC_IN, run->comm->transport.rank);

	run->distance =
		cc_distance(run->comm, blocks * run->count << call->shift[CC_OUT], in_place);
	run->nplanes = 0;
	run->header_rings = false;
	run->confirming = false;
	if (run->part == CC_MIDDLE && run->options->zero_copy[false].algorithm != CC_ALGORITHMS) {
		cc_place(run);
		announce_placement(run);
	} else {
		adopt_plan(run, run->options->staged);
		run->header_rings = run->plan->opens_with_all;
		if (!run->header_rings)
			cc_post_headers(run->comm, &call->signature, "", 0);
	}
	run->header_awaited = run->header_rings;
}

static int step_fused(struct cc_run *run)
{
	bool traced = cc_is_traced(run->comm->traced);
	int err = traced ? agree(run) : 0;

	err = err   ?:
		      cc_step_fused(cc_fused_of(run), &run->fold, &run->headers_checked,
				    run->obstacles);
	if (traced && !err)
		cc_record_fused_end(run);
	return err;
}

void cc_run_start(struct cc_run *run, enum cc_part part)
{
	if (part == CC_MIDDLE)
		run->edges = (struct cc_edges){};
	run->part = part;
	run->count = cut(run, run->call->count).count;
	run->options = cc_table_find(&run->comm->table, run->call->row,
				     run->count << run->call->shift[CC_OUT]);
	run->algorithm = NULL;
	run->plan = NULL;
	run->windows[CC_IN] = NULL;
	run->windows[CC_OUT] = NULL;
	run->headers_checked = 0;
	run->offloads = false;
	run->ncopies = 0;
	run->nsettled = 0;
	run->obstacles->since = 0;
	run->obstacles->announced_bytes = 0;
	run->wide = false;
	if (unlikely(run->comm->wide) && part == CC_MIDDLE) {
		struct cc_choice choice = cc_wide_choose(run->comm, run->call);

		if (choice.algorithm != CC_WIDE_ALGORITHMS) {
			list_blocks(run);
			cc_wide_start(run, choice);
			return;
		}
	}
	if (run->options->staged.algorithm != CC_ONE_SHOT_FUSED) {
		start_planes(run);
		return;
	}
	run->algorithm = &cc_algorithms[CC_ONE_SHOT_FUSED];
	list_blocks(run);
	cc_start_fused(cc_fused_of(run), &run->fold, run->phase);
	if (cc_is_traced(run->comm->traced))
		cc_record_fused_start(run);
}

int cc_run_step(struct cc_run *run)
{
	if (run->wide)
		return cc_wide_step(run);
	if (run->algorithm && !run->plan)
		return step_fused(run);
	return step_planes(run);
}

int cc_run_finish(struct cc_run *run, int err)
{
	struct cc_comm *comm = run->comm;

	if (unlikely(run->offloads)) {
		if (err)
			err = cc_offload_cancel(comm, err);
		for (int side = CC_IN; side <= CC_OUT; side++)
			cc_offload_release(comm, &comm->extras[comm->transport.rank].pinned[side]);
	}
	if (run->algorithm && run->algorithm->path == CC_ZERO_COPY)
		err = leave_windows(comm, err);
	/* Peers may have begun on its placement, even if this rank never got that far. */
	if (unlikely(err) && run->windows[CC_OUT])
		cc_revoke_output(comm, run->windows[CC_OUT],
				 cc_call_span(run->call, CC_OUT, &comm->transport));
	if (unlikely(err))
		return err;
	if (run->part == CC_MIDDLE && !cc_is_aside(run))
		WRITE_ONCE(comm->last_algorithm, run->algorithm);
	cc_end_exchange(comm);
	return 0;
}
