// SPDX-License-Identifier: MIT
/*
 * Sets of thousands of ranks would not fit, so a value holds a count and two 32-bit hashes. A wrong
 * value with the right count passes once in about 2^31.
 */
#include <errno.h>

#include "base/error.h"
#include "plan/wide_check_data.h"

struct value {
	uint32_t terms; /* a sum over its inputs: their rank's weight, times their chunk's key */
	uint32_t order; /* of the folds: equal orders are equal bits */
	uint16_t chunk;
	uint16_t count : 15; /* of inputs; 0: no data */
	uint16_t folded : 1;
};

struct cc_wide_cell {
	struct value value;
	uint32_t claimed : 31; /* the last step that sent or received it */
	uint32_t receiving : 1;
};

static uint32_t mix(uint64_t word)
{
	for (int round = 0; round < 2; round++) {
		word = (word + 1) * 0x9e3779b97f4a7c15;
		word ^= word >> 32;
	}
	return word;
}

static uint32_t key_of(unsigned int block, unsigned int chunk)
{
	return mix((uint64_t)(block + 1) << 32 | chunk) | 1;
}

static struct value input_of(unsigned int rank, unsigned int block, unsigned int chunk)
{
	return (struct value){ mix(rank) * key_of(block, chunk), rank, chunk, 1, false };
}

static bool is_input(struct value value, unsigned int rank, unsigned int block, unsigned int chunk)
{
	return value.count == 1 && !value.folded &&
	       value.terms == input_of(rank, block, chunk).terms;
}

static size_t count_blocks(const struct cc_wide_plan *plan, enum cc_side side)
{
	if (!cc_uses(plan->shape, side, plan->rank))
		return 0;
	return cc_count_blocks(plan->shape, side, plan->topology->nranks);
}

static unsigned int count_terms(const struct cc_wide_plan *plan)
{
	return cc_count_terms(plan->shape, plan->rank, plan->topology->nranks);
}

size_t cc_wide_data_bytes(const struct cc_wide_plan *plan)
{
	return (count_blocks(plan, CC_OUT) * plan->nchunks + plan->scratch_chunks) *
	       sizeof(struct cc_wide_cell);
}

/* A task's chunks in one of its places. */
struct view {
	const struct cc_wide_plan *plan;
	struct cc_wide_place place;
	unsigned int chunk;
	/* For an input, those of the output that it is in a call in place; or NULL. */
	struct cc_wide_cell *cells;
};

static struct cc_wide_cell *find_alias(const struct cc_wide_data *data, unsigned int block,
				       unsigned int chunk)
{
	const struct cc_wide_plan *plan = data->plan;
	size_t alias = cc_block_for(plan->shape, CC_OUT, plan->rank);

	if (plan->shape.pattern == CC_PATTERN_ALLTOALL || !count_blocks(plan, CC_OUT) ||
	    block != cc_block_for(plan->shape, CC_IN, plan->rank))
		return NULL;
	return data->cells + alias * plan->nchunks + chunk;
}

static int open_view(struct view *view, const struct cc_wide_data *data,
		     const struct cc_wide_task *task, unsigned int nth)
{
	const struct cc_wide_plan *plan = data->plan;
	struct cc_wide_place place = plan->places[task->first + nth];
	size_t nblocks = count_blocks(plan, CC_OUT);

	*view = (struct view){ plan, place, task->chunk, NULL };
	if (place.space == CC_INPUT && place.index < count_blocks(plan, CC_IN))
		view->cells = find_alias(data, place.index, task->chunk);
	else if (place.space == CC_OUTPUT && place.index < nblocks)
		view->cells = data->cells + (size_t)place.index * plan->nchunks + task->chunk;
	else if (place.space == CC_SLOT &&
		 cc_fits(place.index, task->nchunks, plan->scratch_chunks))
		view->cells = data->cells + nblocks * plan->nchunks + place.index;
	else
		return cc_error(-EPROTO, "it names memory that the rank does not have");
	return 0;
}

static int open_destination(struct view *view, const struct cc_wide_data *data,
			    const struct cc_wide_task *task)
{
	int err = open_view(view, data, task, task->nsrc);

	if (!err && view->place.space == CC_INPUT)
		return cc_error(-EPROTO, "it writes to the input");
	return err;
}

static int load(const struct view *view, unsigned int i, struct value *value)
{
	unsigned int chunk = view->chunk + i, rank = view->plan->rank;

	if (view->place.space == CC_INPUT || !view->cells) {
		*value = input_of(rank, view->place.index, chunk);
		if (view->cells && view->cells[i].value.count &&
		    !is_input(view->cells[i].value, rank, view->place.index, chunk))
			return cc_error(-EPROTO,
					"in place, it reads input that has been overwritten");
		return 0;
	}
	*value = view->cells[i].value;
	if (!value->count)
		return cc_error(-EPROTO, "it reads memory that has not been written");
	if (value->chunk != chunk)
		return cc_error(-EPROTO, "it takes chunk %d for chunk %u", value->chunk, chunk);
	return 0;
}

/* A quantized call's inputs are narrower than its results, and any ordered fold may be one. */
static int check_width(const struct cc_wide_plan *plan, const struct cc_wide_task *task,
		       struct value value)
{
	if (!plan->algorithm->common.ordered || !cc_has(plan->shape, CC_FOLDS))
		return 0;
	if (task->raw == value.folded)
		return cc_error(-EPROTO, "it mistakes whether its data is raw");
	return 0;
}

int cc_wide_data_claim(struct cc_wide_data *data, const struct cc_wide_task *task)
{
	bool receives = task->kind == CC_WIDE_RECEIVE;
	struct view view;
	int err;

	if (!task->nchunks)
		return 0;
	err = receives ? open_destination(&view, data, task) : open_view(&view, data, task, 0);
	for (unsigned int i = 0; !err && i < task->nchunks; i++) {
		struct value value;

		if (view.cells) {
			struct cc_wide_cell *cell = &view.cells[i];

			if (cell->claimed == data->step && (receives || cell->receiving))
				return cc_error(-EPROTO, "it overlaps another task of its step");
			cell->claimed = data->step;
			cell->receiving = receives;
		}
		if (!receives)
			err = load(&view, i, &value) ?: check_width(data->plan, task, value);
	}
	return err;
}

int cc_wide_data_move(const struct cc_wide_data *from, const struct cc_wide_task *send,
		      struct cc_wide_data *to, const struct cc_wide_task *receive)
{
	struct view source, destination;
	int err;

	if (!send->nchunks)
		return 0;
	err = open_view(&source, from, send, 0) ?: open_destination(&destination, to, receive);
	for (unsigned int i = 0; !err && i < send->nchunks; i++)
		err = load(&source, i, &destination.cells[i].value);
	return err;
}

static int add_term(const struct cc_wide_plan *plan, struct value *sum, struct value term,
		    unsigned int nth)
{
	if (plan->algorithm->common.ordered &&
	    !is_input(term, nth, cc_block_for(plan->shape, CC_IN, plan->rank), term.chunk))
		return cc_error(-EPROTO, "it folds out of rank order");
	if ((unsigned int)(sum->count + term.count) > plan->topology->nranks)
		return cc_error(-EPROTO, "it counts an input twice");
	sum->terms += term.terms;
	sum->order = mix((uint64_t)sum->order << 32 | term.order);
	sum->count += term.count;
	return 0;
}

static int check_sum(const struct cc_wide_plan *plan, const struct cc_wide_task *task,
		     struct value sum)
{
	unsigned int nterms = count_terms(plan);
	bool complete = sum.count == nterms;

	if (task->final != complete)
		return cc_error(-EPROTO, "it folds %d of %u inputs, and is %s", sum.count, nterms,
				task->final ? "final" : "not final");
	if (plan->algorithm->common.ordered && !task->final)
		return cc_error(-EPROTO, "it folds only some ranks, in an ordered plan");
	return 0;
}

static int compute_chunk(struct cc_wide_data *data, const struct cc_wide_task *task, unsigned int i,
			 const struct view *destination)
{
	struct value sum = { .chunk = task->chunk + i, .folded = true };

	for (unsigned int nth = 0; nth < task->nsrc; nth++) {
		struct value term;
		struct view source;
		int err = open_view(&source, data, task, nth);

		err = err ?: load(&source, i, &term);
		err = err ?: check_width(data->plan, task, term);
		if (err)
			return err;
		if (task->kind == CC_WIDE_COPY) {
			destination->cells[i].value = term;
			return 0;
		}
		err = add_term(data->plan, &sum, term, nth);
		if (err)
			return err;
	}
	destination->cells[i].value = sum;
	return check_sum(data->plan, task, sum);
}

int cc_wide_data_compute(struct cc_wide_data *data, const struct cc_wide_task *task)
{
	struct view destination;
	int err = open_destination(&destination, data, task);

	for (unsigned int i = 0; !err && i < task->nchunks; i++)
		err = compute_chunk(data, task, i, &destination);
	return err;
}

static bool is_right(const struct cc_wide_plan *plan, struct value value, unsigned int block,
		     unsigned int chunk, uint32_t all_weights)
{
	unsigned int wanted = cc_block_for(plan->shape, CC_IN, plan->rank);

	if (cc_has(plan->shape, CC_FOLDS))
		return value.folded && value.count == count_terms(plan) &&
		       value.terms == all_weights * key_of(wanted, chunk);
	return is_input(value, cc_has(plan->shape, CC_ROOT_SENDS) ? plan->shape.root : block,
			wanted, chunk);
}

int cc_wide_data_verify(const struct cc_wide_data *data, const struct cc_wide_data *model)
{
	const struct cc_wide_plan *plan = data->plan;
	uint32_t all_weights = 0;

	for (unsigned int rank = 0; rank < count_terms(plan); rank++)
		all_weights += mix(rank);
	for (size_t i = 0; i < count_blocks(plan, CC_OUT) * plan->nchunks; i++) {
		unsigned int block = i / plan->nchunks, chunk = i % plan->nchunks;
		struct value value = data->cells[i].value;

		if (!is_right(plan, value, block, chunk, all_weights))
			return cc_error(-EPROTO, "chunk %u of block %u of its output is wrong",
					chunk, block);
		if (plan->shape.pattern == CC_PATTERN_ALLREDUCE &&
		    value.order != model->cells[i].value.order)
			return cc_error(-EPROTO, "chunk %u has other bits than on rank %u", chunk,
					model->plan->rank);
	}
	return 0;
}
