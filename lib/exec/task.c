// SPDX-License-Identifier: MIT
#include <string.h>

#include "exec/task.h"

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

static __always_inline void *locate(const struct cc_run *run, const struct chunk *chunk,
				    struct cc_place place)
{
	const struct cc_transport *transport = &run->engine->transport;
	const struct cc_peer *owner = &run->engine->peers[place.rank];
	size_t lane = chunk->plane + place.lane, home;

	if (place.space == CC_INPUT)
		return (char *)owner->input + (chunk->first << run->reduction->input_shift);
	if (place.space == CC_OUTPUT)
		return owner->output + (chunk->first << run->reduction->output_shift);
	home = cc_slot_home(transport->nranks, run->engine->swapped[lane], place.rank, place.index);
	return transport->slots + lane * transport->lane_stride + home * transport->slot_stride +
	       (place.raw ? chunk->raw_offset : 0);
}

static void account(struct cc_run *run, const struct cc_task *task, size_t source_bytes,
		    size_t result_bytes)
{
	const struct cc_place *dst = run->plan->places + task->first + task->nsrc;
	unsigned int written = task->noutputs - (task->noutputs && dst->rank == run->plan->rank);

	run->engine->staged_bytes += (task->ndst - task->noutputs) * result_bytes;
	run->engine->peer_bytes +=
		written * result_bytes + (task->ncrossing - written) * source_bytes;
}

static void copy(const struct cc_engine *engine, struct cc_fold *fold, size_t bytes)
{
	if (fold->ndst == 1 && !fold->far) {
		memcpy(fold->dst[0], fold->src[0], bytes);
		return;
	}
	fold->count = bytes;
	engine->kernels->fold[COLLCOMM_UINT8][COLLCOMM_BOR](fold);
}

void cc_move(struct cc_run *run, unsigned int plane, const struct cc_task *task)
{
	const struct cc_reduction *reduction = run->reduction;
	const struct cc_place *places = run->plan->places + task->first;
	size_t slice = run->planes[plane].round * run->nplanes + plane;
	struct cc_engine *engine = run->engine;
	size_t input_bytes, output_bytes;
	struct cc_fold fold;
	struct chunk chunk;

	chunk.first = (slice * run->plan->nchunks + task->chunk) * run->slicing.chunk;
	if (chunk.first >= reduction->count)
		return;
	chunk.count = min_size(run->slicing.chunk, reduction->count - chunk.first);
	chunk.plane = plane;
	chunk.raw_offset = (run->slicing.chunk << cc_slot_shift(run->plan, reduction)) -
			   (run->slicing.chunk << reduction->input_shift);
	for (unsigned int i = 0; i < task->nsrc; i++)
		engine->sources[i] = locate(run, &chunk, places[i]);
	for (unsigned int i = 0; i < task->ndst; i++)
		engine->destinations[i] = locate(run, &chunk, places[task->nsrc + i]);

	input_bytes = chunk.count << reduction->input_shift;
	output_bytes = chunk.count << reduction->output_shift;
	fold = (struct cc_fold){
		.src = engine->sources,
		.dst = engine->destinations,
		.count = chunk.count,
		.nsrc = task->nsrc,
		.ndst = task->ndst,
		.nstreamed = reduction->distance == CC_STREAMED && task->final ? task->noutputs : 0,
		.divisor = run->plan->nranks,
		.far = reduction->distance != CC_NEAR || run->plan->algorithm->path == CC_ZERO_COPY,
		.scales = engine->scales,
		.period = reduction->period,
		.phase = reduction->period ? (reduction->phase + chunk.first) % reduction->period :
					     0,
	};
	if (task->kind == CC_MEMCPY) {
		size_t bytes = task->final ? output_bytes : input_bytes;

		copy(engine, &fold, bytes);
		account(run, task, bytes, bytes);
	} else {
		cc_fold_in_default_mode(task->final ? reduction->fold : reduction->partial_fold,
					&fold);
		account(run, task, input_bytes, output_bytes);
	}
}
