// SPDX-License-Identifier: MIT
#include <errno.h>

#include "exec/header.h"
#include "exec/placement.h"

_Static_assert(sizeof(struct cc_placement) <= CC_MAIL_BYTES,
	       "a placement must fit beside a header");

/* The input or the output, as this rank has it. */
struct side {
	struct cc_span span;
	const struct cc_window *window;
	unsigned int shift;
};

static struct side side_of(const struct cc_reduction *reduction, bool output)
{
	unsigned int shift = output ? reduction->output_shift : reduction->input_shift;

	return (struct side){ { output ? reduction->output : reduction->input,
				reduction->count << shift },
			      output ? reduction->output_window : reduction->input_window,
			      shift };
}

void cc_place(struct cc_run *run)
{
	const struct cc_reduction *reduction = run->reduction;
	struct cc_transport *transport = &run->engine->transport;
	bool in_place = reduction->input == reduction->output;
	struct cc_span spans[2] = {};
	struct cc_loan loans[2] = {};

	for (int i = 0; i < 2; i++) {
		struct side side = side_of(reduction, i);
		struct cc_location *location = &run->placement.side[i];

		*location = (struct cc_location){ .offset = (uintptr_t)side.span.start };
		if (side.window) {
			location->window = side.window->id;
			location->offset -= (uintptr_t)side.window->views[transport->rank].base;
		} else if (!i || !in_place) {
			spans[i] = side.span;
		}
	}
	if (!transport->ops->lend || !reduction->may_lend ||
	    reduction->options->read_only[in_place].algorithm == CC_ALGORITHMS)
		return;
	transport->ops->lend(transport, spans, loans);
	run->placement.side[0].loan = loans[0];
	run->placement.side[1].loan = loans[!in_place];
}

static struct cc_placement placement_of(const struct cc_run *run, unsigned int rank)
{
	struct cc_placement placement = run->placement;

	if (rank != run->engine->transport.rank)
		memcpy(&placement, cc_data_from(run->engine, rank, sizeof(placement)),
		       sizeof(placement));
	return placement;
}

/* Widens the edges to take in what the loan leaves out of a buffer. */
static void widen_edges(struct cc_edges *edges, const struct cc_location *location,
			struct side side)
{
	uint64_t end = location->offset + side.span.size;
	uint64_t loan_end = location->loan.start + location->loan.size;

	if (location->offset < location->loan.start)
		edges->head = max_size(edges->head,
				       (location->loan.start - location->offset) >> side.shift);
	if (end > loan_end)
		edges->tail = max_size(edges->tail, (end - loan_end) >> side.shift);
}

/* On each side, all ranks must name one window, or else all must lend. */
static bool find_plan(const struct cc_run *run, struct cc_choice *choice, struct cc_edges *edges)
{
	const struct cc_reduction *reduction = run->reduction;
	const struct cc_location *mine = run->placement.side;
	bool in_place = false;

	for (unsigned int rank = 0; rank < run->engine->transport.nranks; rank++) {
		struct cc_placement its = placement_of(run, rank);

		for (int i = 0; i < 2; i++) {
			if (!cc_is_located(&its.side[i]) || its.side[i].window != mine[i].window)
				return false;
			if (!mine[i].window)
				widen_edges(edges, &its.side[i], side_of(reduction, i));
		}
		in_place |= mine[0].window == mine[1].window &&
			    its.side[0].offset == its.side[1].offset;
	}
	*choice = mine[0].window && mine[1].window ? reduction->options->zero_copy[in_place] :
						     reduction->options->read_only[in_place];
	return choice->algorithm != CC_ALGORITHMS && edges->head < reduction->count &&
	       edges->tail < reduction->count - edges->head;
}

/* Where element @first of @rank's buffer is in this process, or NULL. */
static char *find_buffer(struct cc_run *run, unsigned int rank, const struct cc_location *location,
			 struct side side, size_t first, bool *any_new)
{
	struct cc_transport *transport = &run->engine->transport;
	const struct cc_window_view *view;
	char *start;

	if (!side.window) {
		start = transport->ops->borrow(transport, rank, &location->loan, any_new);
		return start ? start + (location->offset + (first << side.shift) -
					location->loan.start) :
			       NULL;
	}
	view = &side.window->views[rank];
	if (!cc_fits(location->offset, side.span.size, view->size))
		return NULL;
	return view->base + location->offset + (first << side.shift);
}

int cc_read_placements(struct cc_run *run, struct cc_choice *choice)
{
	struct cc_engine *engine = run->engine;
	struct cc_transport *transport = &engine->transport;
	bool any_new = false, all_found = true;
	struct cc_edges edges = {};

	if (!find_plan(run, choice, &edges)) {
		if (run->confirming)
			transport->ops->forget_loans(transport);
		return CC_STAGE;
	}
	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		struct cc_placement its = placement_of(run, rank);
		char *found[2];

		for (int i = 0; i < 2; i++)
			found[i] = find_buffer(run, rank, &its.side[i], side_of(run->reduction, i),
					       edges.head, &any_new);
		engine->peers[rank].input = found[0];
		engine->peers[rank].output = found[1];
		all_found &= found[0] && found[1];
	}
	if (any_new && !all_found) {
		transport->ops->forget_loans(transport);
		run->placement = (struct cc_placement){};
	}
	if (any_new)
		return CC_CONFIRM;
	if (!all_found)
		return cc_fail_here(engine, cc_error(-EPROTO, "a buffer is outside its window"));
	run->edges = edges;
	return CC_DIRECT;
}
