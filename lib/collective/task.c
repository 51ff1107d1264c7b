// SPDX-License-Identifier: MIT
#include "comm/handover.h"
#include "comm/lending.h"
#include "window/offload.h"
#include "collective/task.h"

/* About as much in all, which leaves most of a first-level cache to the fold. */
#define FETCHED_BYTES (8 * CC_KIB)

/* Where a task's chunk lies. */
struct chunk {
	size_t first; /* elements */
	size_t count;
	size_t plane;
	/*
	 * Input that is narrower than the result lies this far into its slot, so that the fold can
	 * overwrite it with the result as it goes.
	 */
	size_t raw_offset;
};

static __always_inline bool is_buffer(struct cc_place place)
{
	return place.space == CC_INPUT || place.space == CC_OUTPUT;
}

static __always_inline enum cc_side side_of(struct cc_place place)
{
	return place.space == CC_OUTPUT ? CC_OUT : CC_IN;
}

static __always_inline void *locate(const struct cc_run *run, const struct chunk *chunk,
				    struct cc_place place)
{
	const struct cc_comm *comm = run->comm;
	const struct cc_transport *transport = &comm->transport;
	size_t lane = chunk->plane + place.lane, home;
	enum cc_side side = side_of(place);

	if (is_buffer(place))
		return (place.rank == transport->rank ? comm->blocks[side][place.index].start :
							comm->peers[place.rank].block[side]) +
		       (chunk->first << run->call->shift[side]);
	home = cc_slot_home(transport->nranks, comm->swapped[lane], place.rank, place.index);
	return transport->slots + lane * transport->lane_stride + home * transport->slot_stride +
	       (place.raw ? chunk->raw_offset : 0);
}

/* Uneven calls use one-shot plans, where each task begins or ends in a block of this rank's. */
static size_t count_block(const struct cc_run *run, const struct cc_task *task)
{
	const struct cc_place *place = run->plan->places + task->first;

	if (likely(!run->call->uneven))
		return run->count;
	if (task->noutputs)
		place += task->nsrc;
	return run->comm->blocks[side_of(*place)][place->index].count;
}

static void account(struct cc_run *run, const struct cc_task *task, size_t source_bytes,
		    size_t result_bytes)
{
	const struct cc_place *dst = run->plan->places + task->first + task->nsrc;
	unsigned int written = task->noutputs - (task->noutputs && dst->rank == run->plan->rank);

	cc_tally(run->comm->staged_bytes, (task->ndst - task->noutputs) * result_bytes);
	cc_tally(run->comm->peer_bytes,
		 written * result_bytes + (task->ncrossing - written) * source_bytes);
}

static const struct cc_pinned *find_pinned(struct cc_run *run, struct cc_place place)
{
	struct cc_comm *comm = run->comm;
	struct cc_pinned *pinned = &comm->extras[place.rank].pinned[side_of(place)];

	if (place.rank == comm->transport.rank && !pinned->span.size)
		cc_offload_hold(comm, pinned,
				cc_call_span(run->call, side_of(place), &comm->transport));
	return pinned->handle ? pinned : NULL;
}

/* The plan only pulls, so its copies go from one buffer to one of this rank's. */
static bool offload(struct cc_run *run, const struct cc_place *places, size_t bytes)
{
	struct cc_comm *comm = run->comm;
	struct cc_copy *copy = &comm->copies[run->ncopies];

	if (bytes < CC_ENGINE_BYTES)
		return false;
	*copy = (struct cc_copy){ .from = comm->sources[0],
				  .to = comm->destinations[0],
				  .bytes = bytes,
				  .peer = comm->transport.rank,
				  .owner = places[0].rank };
	copy->source = find_pinned(run, places[0]);
	copy->destination = copy->source ? find_pinned(run, places[1]) : NULL;
	if (!copy->destination || !cc_offload_start(comm, copy, run->obstacles))
		return false;
	run->ncopies++;
	return true;
}

int cc_settle_copies(struct cc_run *run)
{
	struct cc_comm *comm = run->comm;

	for (; run->nsettled < run->ncopies; run->nsettled++) {
		struct cc_copy *copy = &comm->copies[run->nsettled];
		int err = cc_offload_step(comm, copy, run->obstacles);

		if (err && err != CC_DECLINED)
			return err;
		if (err) {
			cc_trace_mark(comm->traced);
			cc_copy_bulk(comm, copy->to, copy->from, copy->bytes, run->distance);
		}
		if (err && cc_is_traced(comm->traced))
			cc_record_offloaded(comm, copy, false);
		cc_offload_end(comm, copy);
	}
	run->ncopies = 0;
	run->nsettled = 0;
	return 0;
}

static void copy(const struct cc_run *run, const struct cc_task *task, struct cc_fold *fold,
		 size_t bytes)
{
	static const uint8_t of_bytes[2];
	struct cc_comm *comm = run->comm;
	bool shared = cc_is_worth_sharing(comm, bytes);

	while (run->hands_over && !shared && fold->ndst > task->noutputs)
		cc_hand_over(comm, &comm->staging, fold->dst[--fold->ndst], fold->src[0], bytes,
			     run->count << run->call->shift[CC_OUT]);
	/* In place, a rank's own block is where it belongs already, and peers may be reading it. */
	if (fold->ndst && fold->dst[0] == fold->src[0]) {
		fold->dst++;
		fold->ndst--;
		fold->nstreamed = 0;
	}
	fold->count = bytes;
	if (fold->ndst && unlikely(shared))
		cc_share_fold(comm, cc_copy_kernel(comm), fold, of_bytes);
	else if (fold->ndst == 1 && !fold->nstreamed && (!fold->far || comm->memcpy_goes_far))
		memcpy(fold->dst[0], fold->src[0], bytes);
	else if (fold->ndst)
		cc_copy_kernel(comm)(fold);
}

/* A fold that widens does so much for each line that few of its cache misses would overlap. */
static void fetch_ahead(const struct cc_fold *fold, const struct cc_place *places, size_t bytes)
{
	for (unsigned int i = 0; i < fold->nsrc; i++)
		if (places[i].crossing)
			cc_prefetch(fold->src[i], min_size(bytes, 2 * FETCHED_BYTES / fold->nsrc));
}

void cc_move(struct cc_run *run, unsigned int plane, const struct cc_task *task)
{
	const struct cc_place *places = run->plan->places + task->first;
	size_t slice = run->planes[plane].round * run->nplanes + plane;
	size_t input_bytes, output_bytes, count = count_block(run, task);
	bool hands_back = run->planes[plane].round < run->rounds_handed_back;
	const struct cc_call *call = run->call;
	struct cc_comm *comm = run->comm;
	bool idle = false, offloaded = false;
	struct cc_fold fold;
	struct chunk chunk;

	chunk.first = (slice * run->plan->nchunks + task->chunk) * run->slicing.chunk;
	if (chunk.first >= count)
		return;
	chunk.count = min_size(run->slicing.chunk, count - chunk.first);
	chunk.plane = plane;
	chunk.raw_offset = (run->slicing.chunk << cc_slot_shift(run->plan, call)) -
			   (run->slicing.chunk << call->shift[CC_IN]);
	for (unsigned int i = 0; i < task->nsrc; i++)
		comm->sources[i] = locate(run, &chunk, places[i]);
	for (unsigned int i = 0; i < task->ndst; i++)
		comm->destinations[i] = locate(run, &chunk, places[task->nsrc + i]);

	input_bytes = chunk.count << call->shift[CC_IN];
	output_bytes = chunk.count << call->shift[CC_OUT];
	fold = (struct cc_fold){
		.src = comm->sources,
		.dst = comm->destinations,
		.count = chunk.count,
		.nsrc = task->nsrc,
		.ndst = task->ndst,
		.nstreamed = run->distance == CC_STREAMED && task->final ? task->noutputs : 0,
		.divisor = cc_count_terms(call->shape, run->plan->rank, run->plan->nranks),
		.far = run->distance != CC_NEAR || run->algorithm->path == CC_ZERO_COPY,
		.scales = comm->scales,
		.period = call->period,
		.phase = call->period ? (run->phase + chunk.first) % call->period : 0,
	};
	for (unsigned int i = 0; hands_back && i < task->nsrc; i++)
		if (places[i].space == CC_SLOT)
			comm->destinations[fold.ndst++] = (void *)comm->sources[i];
	if (task->kind == CC_MEMCPY) {
		input_bytes = task->final ? output_bytes : input_bytes;
		output_bytes = input_bytes;
		/* In place, a rank's own block may be all that there is to copy. */
		idle = fold.dst[0] == fold.src[0];
		offloaded = unlikely(run->offloads) && !idle && offload(run, places, input_bytes);
		if (!offloaded)
			copy(run, task, &fold, input_bytes);
	} else {
		if (call->period > 1 && !slice)
			cc_merge_scales(comm, call);
		if (call->arithmetic >= CC_HALVES && !fold.far)
			fetch_ahead(&fold, places, input_bytes);
		cc_fold(comm, task->final ? call->fold : call->partial_fold, &fold, call->shift);
	}
	account(run, task, input_bytes, output_bytes);
	if (cc_is_traced(comm->traced) && !offloaded && !(idle && task->ndst == 1))
		cc_record_plan_move(run, plane, task, input_bytes, output_bytes);
}
