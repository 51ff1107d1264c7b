// SPDX-License-Identifier: MIT
#include <errno.h>

#include "collective/header.h"
#include "collective/placement.h"
#include "window/windows.h"

_Static_assert(sizeof(struct cc_placement) <= CC_MAIL_BYTES,
	       "a placement must fit beside a header");

static bool is_allreduce(const struct cc_call *call)
{
	return call->shape.pattern == CC_PATTERN_ALLREDUCE;
}

/* Peers pull from inputs. They need AllReduce's outputs too, and can use a Reduce's. */
static struct cc_span offered_span(const struct cc_run *run, enum cc_side side)
{
	const struct cc_call *call = run->call;

	if (side == CC_OUT && !is_allreduce(call) && call->shape.pattern != CC_PATTERN_REDUCE)
		return (struct cc_span){};
	return cc_call_span(call, side, &run->comm->transport);
}

/* A buffer that lies outside @mappable altogether is left with no middle. */
static void find_ends(struct cc_location *location, struct cc_range mappable)
{
	uint64_t start = location->offset, end = start + location->size;

	location->head = min_size(mappable.start, end) - min_size(mappable.start, start);
	location->tail = max_size(mappable.end, end) - max_size(mappable.end, start);
}

static void lend(struct cc_run *run, struct cc_span spans[2])
{
	struct cc_transport *transport = &run->comm->transport;
	bool in_place = spans[CC_OUT].size && spans[CC_OUT].start == spans[CC_IN].start;
	struct cc_loan loans[2] = {};

	if (!transport->ops->lend || !run->call->may_lend ||
	    run->options->read_only[in_place].algorithm == CC_ALGORITHMS)
		return;
	if (in_place)
		spans[CC_OUT].size = 0;
	transport->ops->lend(transport, spans, loans);
	for (int side = CC_IN; side <= CC_OUT; side++) {
		struct cc_location *location = &run->placement.side[side];
		struct cc_loan loan = loans[in_place ? CC_IN : side];

		location->loan = loan;
		if (loan.handle)
			find_ends(location,
				  (struct cc_range){ loan.start, loan.start + loan.size });
	}
}

static bool is_located(const struct cc_location *location)
{
	return !location->size || location->window || location->loan.handle;
}

void cc_place(struct cc_run *run)
{
	struct cc_transport *transport = &run->comm->transport;
	struct cc_placement *placement = &run->placement;
	struct cc_span homeless[2] = {};

	*placement =
		(struct cc_placement){ .offloads = run->call->offloads && transport->has_engine };
	for (int side = CC_IN; side <= CC_OUT; side++) {
		struct cc_span span = offered_span(run, side);
		const struct cc_window *window = span.size ? cc_window_round(run->comm, span) :
							     NULL;

		run->windows[side] = window;
		if (window) {
			placement->side[side] = (struct cc_location){
				span.size, window->id,
				.offset = span.start - window->views[transport->rank].base
			};
			find_ends(&placement->side[side], window->own.mappable);
		} else if (side == CC_IN || is_allreduce(run->call)) {
			placement->side[side] =
				(struct cc_location){ span.size, .offset = (uintptr_t)span.start };
			homeless[side] = span;
		}
	}
	lend(run, homeless);
	placement->placed = is_located(&placement->side[CC_IN]) &&
			    is_located(&placement->side[CC_OUT]);
}

static struct cc_placement placement_of(const struct cc_run *run, unsigned int rank)
{
	struct cc_placement placement = run->placement;

	if (rank != run->comm->transport.rank)
		memcpy(&placement, cc_data_from(run->comm, rank, sizeof(placement)),
		       sizeof(placement));
	return placement;
}

/* What all ranks find from all placements. */
struct survey {
	bool offered[2]; /* by some rank */
	uint64_t window[2]; /* 0: they lend */
	bool omitted[2]; /* by some rank */
	bool in_place;
	bool offloads;
	struct cc_edges edges;
};

/* Widens the edges to take in what peers cannot map of a buffer. */
static void widen_edges(struct cc_edges *edges, const struct cc_location *location,
			unsigned int shift)
{
	edges->head = max_size(edges->head, div_round_up(location->head, (size_t)1 << shift));
	edges->tail = max_size(edges->tail, div_round_up(location->tail, (size_t)1 << shift));
}

/* On each side, the ranks that offer a buffer must name one window, or else all lend. */
static bool take_survey(const struct cc_run *run, struct survey *survey)
{
	for (unsigned int rank = 0; rank < run->comm->transport.nranks; rank++) {
		struct cc_placement its = placement_of(run, rank);

		if (!its.placed)
			return false;
		for (int side = CC_IN; side <= CC_OUT; side++) {
			const struct cc_location *location = &its.side[side];

			survey->omitted[side] |= !location->size;
			if (!location->size)
				continue;
			if (survey->offered[side] && survey->window[side] != location->window)
				return false;
			survey->offered[side] = true;
			survey->window[side] = location->window;
			widen_edges(&survey->edges, location, run->call->shift[side]);
		}
		survey->in_place |= its.side[CC_IN].window == its.side[CC_OUT].window &&
				    its.side[CC_IN].offset == its.side[CC_OUT].offset;
		survey->offloads |= its.offloads;
	}
	return survey->edges.head < run->count &&
	       survey->edges.tail < run->count - survey->edges.head;
}

static struct cc_choice choose(const struct cc_run *run, const struct survey *survey)
{
	const struct cc_comm *comm = run->comm;
	size_t bytes = run->count << run->call->shift[CC_OUT];

	/* The one plan whose copies are all tasks of their own. */
	if (survey->offloads && is_allreduce(run->call) && !comm->forced &&
	    bytes / comm->transport.nranks >= CC_ENGINE_BYTES)
		return (struct cc_choice){ CC_TWO_SHOT_PULLING, 1 };
	if (survey->window[CC_IN] && survey->window[CC_OUT])
		return run->options->zero_copy[survey->in_place];
	return run->options->read_only[survey->in_place];
}

/* Where @rank's buffer is in this process, or NULL. Notes how an engine would name it. */
static char *find_buffer(struct cc_run *run, unsigned int rank, enum cc_side side,
			 const struct cc_location *location, bool *any_new)
{
	struct cc_pinned *pinned = &run->comm->extras[rank].pinned[side];
	struct cc_transport *transport = &run->comm->transport;
	const struct cc_loan *loan = &location->loan;
	const struct cc_window_view *view;
	char *start;

	if (!location->window) {
		start = transport->ops->borrow(transport, rank, loan, any_new);
		*pinned = (struct cc_pinned){ loan->handle, .span = { start, loan->size } };
		/* The buffer may begin before the loan. */
		return start ? cc_displace(start, location->offset - loan->start) : NULL;
	}
	if (!run->windows[side])
		return NULL;
	view = &run->windows[side]->views[rank];
	*pinned = (struct cc_pinned){ view->handle, .span = { view->base, view->size } };
	return cc_fits(location->offset, location->size, view->size) ?
		       view->base + location->offset :
		       NULL;
}

/* Where in @rank's buffer this rank's block starts. */
static size_t block_offset(const struct cc_run *run, unsigned int rank, enum cc_side side)
{
	const struct cc_call *call = run->call;

	if (call->uneven)
		return run->comm->extras[rank].block_offset;
	return cc_block_for(call->shape, side, run->comm->transport.rank) * call->count;
}

static bool find_blocks(struct cc_run *run, size_t head, bool *any_new)
{
	struct cc_comm *comm = run->comm;
	bool all_found = true;

	for (unsigned int rank = 0; rank < comm->transport.nranks; rank++) {
		struct cc_placement its = placement_of(run, rank);

		for (int side = CC_IN; side <= CC_OUT; side++) {
			size_t first = block_offset(run, rank, side) + head;
			char *buffer;

			comm->extras[rank].pinned[side] = (struct cc_pinned){};
			if (!its.side[side].size)
				continue;
			buffer = find_buffer(run, rank, side, &its.side[side], any_new);
			comm->peers[rank].block[side] =
				cc_displace(buffer, first << run->call->shift[side]);
			all_found &= !!buffer;
		}
	}
	return all_found;
}

static void forget_loans(struct cc_transport *transport)
{
	if (transport->ops->forget_loans)
		transport->ops->forget_loans(transport);
}

int cc_read_placements(struct cc_run *run, struct cc_choice *choice)
{
	struct cc_comm *comm = run->comm;
	bool in_doubt = false, all_found;
	struct survey survey = {};

	*choice = take_survey(run, &survey) ? choose(run, &survey) :
					      (struct cc_choice){ CC_ALGORITHMS, 0 };
	if (choice->algorithm == CC_ALGORITHMS) {
		if (run->confirming)
			forget_loans(&comm->transport);
		return CC_STAGE;
	}
	for (int side = CC_IN; side <= CC_OUT; side++) {
		if (!survey.window[side] || !survey.omitted[side] || run->confirming)
			continue;
		/* A rank that did not name the window may have deregistered it. */
		run->windows[side] = cc_window_by_id(comm, survey.window[side]);
		in_doubt = true;
	}
	all_found = find_blocks(run, survey.edges.head, &in_doubt);
	if (in_doubt && !all_found) {
		forget_loans(&comm->transport);
		run->placement.placed = false;
	}
	if (in_doubt)
		return CC_CONFIRM;
	if (!all_found)
		return cc_fail_here(comm, cc_error(-EPROTO, "a buffer is outside its window"));
	run->edges = survey.edges;
	return CC_DIRECT;
}
