// SPDX-License-Identifier: MIT
/*
 * Runs plans on symbolic data, with vector clocks. A doorbell has one ringer and one waiter, and
 * no task depends on timing, so every schedule has the same happens-before order: one run that
 * finds each access ordered after the last conflicting one proves them all.
 *
 * Headers order as little as the executor ever lets them: a rank posts one to each peer on entry
 * (with its first ring, if data travels beside it), and has all of theirs before its first wait
 * ends. The caller is a writer too: it fills the buffers before a call, and overwrites them as soon
 * as the call returns.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "plan/check.h"
#include "plan/check_memory.h"

#define HEADER_BELLS CC_MAX_PLANES
#define BLOCKED 1

struct plane {
	struct cc_actor actor;
	unsigned int round;
	unsigned int task;
	bool swapped;
	bool agreed;
};

struct rank {
	unsigned int id;
	unsigned int call;
	bool entered;
	bool posted;
	bool agreed;
	struct cc_actor headers; /* only its clock: all that the peers' headers bring */
	struct plane planes[CC_MAX_PLANES];
};

struct checker {
	const struct cc_check_call *calls;
	unsigned int ncalls;
	unsigned int nranks;
	unsigned int nactors;
	size_t max_chunks; /* of a buffer */
	size_t nslots; /* of a plane, and of mail */
	size_t ncells;
	size_t nbells;
	unsigned long progress;
	struct rank *ranks;
	uint32_t *clocks;
	struct cc_cell *cells; /* slots of each plane, mail, inputs, outputs */
	struct cc_bell_queue *bells;
	uint64_t *shapes; /* of each call's results */
};

static const struct cc_check_call *call_of(const struct checker *checker, const struct rank *rank)
{
	return &checker->calls[rank->call];
}

/* In one block. */
static size_t count_chunks(const struct cc_check_call *call)
{
	return (size_t)call->rounds * call->nplanes * call->plans->nchunks;
}

static struct cc_bell_queue *bell(struct checker *checker, size_t set, size_t from, size_t to)
{
	return &checker->bells[(set * checker->nranks + from) * checker->nranks + to];
}

/* In all blocks of a buffer. */
static size_t count_all(const struct cc_check_call *call, enum cc_side side)
{
	return cc_count_blocks(call->plans->shape, side, call->plans->nranks) * count_chunks(call);
}

static struct cc_cell *buffer(struct checker *checker, const struct cc_check_call *call,
			      enum cc_side side, size_t owner, size_t chunk)
{
	struct cc_shape shape = call->plans->shape;
	enum cc_side larger = cc_has(shape, CC_RECEIVES_EACH) ? CC_OUT : CC_IN;

	/* In place, the smaller buffer is the rank's own block of the larger. */
	if (call->in_place && side != larger) {
		side = larger;
		chunk += cc_block_for(shape, larger, owner) * count_chunks(call);
	}
	return &checker->cells[(CC_MAX_PLANES + 1) * checker->nslots +
			       ((size_t)side * checker->nranks + owner) * checker->max_chunks +
			       chunk];
}

static struct cc_cell *mail(struct checker *checker, const struct rank *rank, size_t from,
			    size_t to)
{
	return &checker->cells[CC_MAX_PLANES * checker->nslots +
			       cc_slot_home(checker->nranks, rank->call % 2, from, to)];
}

static enum cc_side side_of(struct cc_place place)
{
	return place.space == CC_OUTPUT ? CC_OUT : CC_IN;
}

/* Of a peer's buffer, the executor knows only where its own rank's block is. */
static bool may_reach(const struct cc_plan *plan, const struct rank *rank, struct cc_place place)
{
	enum cc_side side = side_of(place);

	if (!cc_uses(plan->shape, side, place.rank))
		return false;
	if (place.rank == rank->id)
		return place.index < cc_count_blocks(plan->shape, side, plan->nranks);
	return plan->algorithm->path == CC_ZERO_COPY &&
	       place.index == cc_block_for(plan->shape, side, rank->id);
}

static struct cc_cell *find_cell(struct checker *checker, const struct rank *rank,
				 const struct plane *plane, struct cc_place place, size_t chunk)
{
	const struct cc_check_call *call = call_of(checker, rank);

	if (place.rank >= checker->nranks || place.index >= checker->nranks)
		return NULL;
	switch (place.space) {
	case CC_INPUT:
	case CC_OUTPUT:
		if (!may_reach(call->plans, rank, place))
			return NULL;
		return buffer(checker, call, side_of(place), place.rank,
			      place.index * count_chunks(call) + chunk);
	case CC_SLOT:
		if (place.lane > call->plans->algorithm->both_lanes)
			return NULL;
		plane += place.lane;
		return &checker->cells[(plane - rank->planes) * checker->nslots +
				       cc_slot_home(checker->nranks, plane->swapped, place.rank,
						    place.index)];
	case CC_MAIL:
		return mail(checker, rank, place.rank, place.index);
	default:
		return NULL;
	}
}

static int post_headers(struct checker *checker, struct rank *rank, struct plane *plane)
{
	int err = 0;

	for (unsigned int peer = 0; !rank->posted && !err && peer < checker->nranks; peer++) {
		struct cc_cell *cell = mail(checker, rank, rank->id, peer);

		if (peer == rank->id)
			continue;
		err = cc_cell_write(cell, &plane->actor, &cell->value);
		if (!err)
			err = cc_queue_ring(bell(checker, HEADER_BELLS, rank->id, peer),
					    &plane->actor, checker->nactors);
	}
	rank->posted = true;
	return err;
}

static int await_headers(struct checker *checker, struct rank *rank, struct plane *plane)
{
	bool needed = !rank->agreed;
	int err = post_headers(checker, rank, plane);

	for (unsigned int peer = 0; needed && !err && peer < checker->nranks; peer++)
		if (peer != rank->id && !bell(checker, HEADER_BELLS, peer, rank->id)->first)
			return BLOCKED;
	for (unsigned int peer = 0; needed && !err && peer < checker->nranks; peer++)
		if (peer != rank->id)
			cc_queue_consume(bell(checker, HEADER_BELLS, peer, rank->id),
					 &rank->headers, checker->nactors);
	if (!plane->agreed)
		cc_clock_join(plane->actor.clock, rank->headers.clock, checker->nactors);
	for (unsigned int peer = 0; needed && !err && peer < checker->nranks; peer++)
		if (peer != rank->id)
			err = cc_cell_read(mail(checker, rank, peer, rank->id), &plane->actor);
	rank->agreed = true;
	plane->agreed = true;
	return err;
}

static int notify(struct checker *checker, struct rank *rank, struct plane *plane,
		  const struct cc_task *task, const struct cc_place *peers)
{
	bool waits = task->kind == CC_NOTIFY_WAIT;
	int err = (waits ? await_headers : post_headers)(checker, rank, plane);
	size_t set = plane - rank->planes;

	for (unsigned int i = 0; !err && i < task->nsrc; i++) {
		if (peers[i].rank >= checker->nranks || peers[i].rank == rank->id)
			return cc_error(-EPROTO, "rank %u is no peer", peers[i].rank);
		if (waits && !bell(checker, set, peers[i].rank, rank->id)->first)
			return BLOCKED;
	}
	for (unsigned int i = 0; !err && i < task->nsrc; i++) {
		if (!waits)
			err = cc_queue_ring(bell(checker, set, rank->id, peers[i].rank),
					    &plane->actor, checker->nactors);
		else if (bell(checker, set, peers[i].rank, rank->id)->first)
			cc_queue_consume(bell(checker, set, peers[i].rank, rank->id), &plane->actor,
					 checker->nactors);
		else
			err = cc_error(-EPROTO, "it names rank %u twice", peers[i].rank);
	}
	return err;
}

/* The executor sizes an operand by whether it is raw input, so the plan must say that truly. */
static int check_width(const struct cc_plan *plan, struct cc_place place,
		       const struct cc_value *value)
{
	if (place.space == CC_SLOT && value->folded && !cc_stages_results(plan->algorithm))
		return cc_error(-EPROTO, "its slots have no room for a result");
	if (plan->algorithm->ordered && cc_has(plan->shape, CC_FOLDS) &&
	    (place.raw || place.space == CC_INPUT) == value->folded)
		return cc_error(-EPROTO, "it mistakes raw input for a result, or the reverse");
	return 0;
}

static bool crosses(const struct rank *rank, struct cc_place place, const struct cc_cell *cell,
		    bool source)
{
	if (place.space == CC_INPUT || place.space == CC_OUTPUT)
		return place.rank != rank->id;
	return source && cell->written.actor / CC_MAX_PLANES != rank->id;
}

static int load(struct checker *checker, struct cc_cell *cell, const struct rank *rank,
		const struct plane *plane, size_t chunk)
{
	size_t chunks = count_chunks(call_of(checker, rank));
	int err = cc_cell_read(cell, &plane->actor);

	if (!err && (cell->value.call != rank->call + 1 || cell->value.chunk % chunks != chunk))
		return cc_error(-EPROTO, "it reads what is not this call's chunk %zu", chunk);
	return err;
}

static int move(struct checker *checker, struct rank *rank, struct plane *plane,
		const struct cc_task *task, const struct cc_place *places)
{
	const struct cc_check_call *call = call_of(checker, rank);
	const struct cc_plan *plan = &call->plans[rank->id];
	size_t slice = (size_t)plane->round * call->nplanes + (plane - rank->planes);
	size_t chunk = slice * plan->nchunks + task->chunk;
	const struct cc_cell *original = NULL;
	struct cc_value value = {};
	unsigned int crossing = 0;

	if (task->chunk >= plan->nchunks || !task->nsrc ||
	    (task->kind == CC_MEMCPY && task->nsrc > 1))
		return cc_error(-EPROTO, "it has no such chunk, or the wrong number of sources");
	for (unsigned int i = 0; i < task->nsrc + task->ndst; i++) {
		struct cc_cell *cell = find_cell(checker, rank, plane, places[i], chunk);
		bool source = i < task->nsrc, is_output = places[i].space == CC_OUTPUT;
		int err;

		if (!cell || (!source && places[i].space == CC_INPUT))
			return cc_error(-EPROTO, "its operand %u is out of its reach", i);
		if (!source && is_output != (i - task->nsrc < task->noutputs))
			return cc_error(-EPROTO, "its outputs do not come first");
		crossing += crosses(rank, places[i], cell, source);
		if (places[i].crossing && places[i].space == CC_SLOT && cell->value.call &&
		    cc_crossing_peer(plan, task, places[i]) != cell->written.actor / CC_MAX_PLANES)
			return cc_error(-EPROTO,
					"a trace would name the wrong writer of its operand %u", i);
		/* The executor leaves out a copy onto itself. */
		if (cell == original && i == task->nsrc)
			continue;
		err = source ? load(checker, cell, rank, plane, chunk) :
			       cc_cell_write(cell, &plane->actor, &value);
		if (!err && source && task->kind == CC_MEMCPY) {
			original = cell;
			value = cell->value;
		} else if (!err && source) {
			err = cc_value_fold(&value, &cell->value, i);
		}
		if (task->kind == CC_REDUCE_INLINE)
			value.final = task->final;
		err = err ?: check_width(plan, places[i], &cell->value);
		if (err)
			return err;
	}
	if (crossing != task->ncrossing)
		return cc_error(-EPROTO, "it counts %u crossings for %u", task->ncrossing,
				crossing);
	return 0;
}

static int run_plane(struct checker *checker, struct rank *rank, struct plane *plane)
{
	const struct cc_check_call *call = call_of(checker, rank);
	const struct cc_plan *plan = &call->plans[rank->id];

	for (; plane->round < call->rounds; plane->round++) {
		for (; plane->task < plan->ntasks; plane->task++, checker->progress++) {
			const struct cc_task *task = &plan->tasks[plane->task];
			const struct cc_place *places = plan->places + task->first;
			bool rings = task->kind == CC_NOTIFY_RECORD || task->kind == CC_NOTIFY_WAIT;
			int err = (rings ? notify : move)(checker, rank, plane, task, places);

			if (err == -EPROTO)
				cc_explain("task %u of slice %u: %s", plane->task, plane->round,
					   cc_error_text());
			if (err)
				return err;
		}
		plane->task = 0;
		for (int lane = 0; lane <= plan->algorithm->both_lanes; lane++)
			plane[lane].swapped ^= plan->algorithm->swaps;
	}
	return 0;
}

/* A call's planes start after its caller's writes, and end before its caller's reads. */
static void join_planes(struct checker *checker, struct rank *rank)
{
	for (int p = 1; p < CC_MAX_PLANES; p++)
		cc_clock_join(rank->planes[0].actor.clock, rank->planes[p].actor.clock,
			      checker->nactors);
	for (int p = 1; p < CC_MAX_PLANES; p++)
		cc_clock_join(rank->planes[p].actor.clock, rank->planes[0].actor.clock,
			      checker->nactors);
	for (int p = 0; p < CC_MAX_PLANES; p++)
		rank->planes[p].actor.clock[rank->planes[p].actor.id]++;
}

/* The caller writes one of its buffers, with its input or with junk. */
static int fill(struct checker *checker, struct rank *rank, enum cc_side side, bool with_input)
{
	const struct cc_check_call *call = call_of(checker, rank);
	int err = 0;

	for (size_t chunk = 0; !err && chunk < count_all(call, side); chunk++) {
		struct cc_value value = {};

		if (with_input)
			value = cc_value_input(rank->call + 1, chunk, rank->id);
		err = cc_cell_write(buffer(checker, call, side, rank->id, chunk),
				    &rank->planes[0].actor, &value);
	}
	return err;
}

static int enter_call(struct checker *checker, struct rank *rank)
{
	const struct cc_check_call *call = call_of(checker, rank);
	int err = fill(checker, rank, CC_OUT, false) ?: fill(checker, rank, CC_IN, true);

	join_planes(checker, rank);
	for (int p = 0; p < CC_MAX_PLANES; p++) {
		rank->planes[p].round = 0;
		rank->planes[p].agreed = false;
	}
	rank->entered = true;
	rank->posted = false;
	rank->agreed = false;
	if (call->plans[rank->id].opens_with_all != call->plans->opens_with_all)
		return cc_error(-EPROTO, "only some ranks let headers stand for their first ring");
	if (err || call->plans->algorithm->path == CC_FUSED)
		return err;
	return post_headers(checker, rank, &rank->planes[0]);
}

static int check_copy(const struct cc_check_call *call, const struct cc_value *value, size_t block)
{
	struct cc_shape shape = call->plans->shape;
	unsigned int sender = cc_has(shape, CC_RECEIVES_EACH) ? block : shape.root;

	if (value->folded || value->shape != cc_value_input(0, 0, sender).shape)
		return cc_error(-EPROTO, "it is not from rank %u", sender);
	return 0;
}

static int check_result(struct checker *checker, struct rank *rank, size_t chunk)
{
	const struct cc_check_call *call = call_of(checker, rank);
	struct cc_cell *cell = buffer(checker, call, CC_OUT, rank->id, chunk);
	uint64_t *shape = &checker->shapes[rank->call * checker->max_chunks + chunk];
	unsigned int nterms = cc_count_terms(call->plans->shape, rank->id, checker->nranks);
	size_t chunks = count_chunks(call);
	int err = load(checker, cell, rank, &rank->planes[0], chunk % chunks);

	if (err)
		return err;
	if (cell->value.chunk / chunks != cc_block_for(call->plans->shape, CC_IN, rank->id))
		return cc_error(-EPROTO, "it is another rank's block");
	if (!cc_has(call->plans->shape, CC_FOLDS))
		return check_copy(call, &cell->value, chunk / chunks);
	if (cc_value_count(&cell->value) != nterms || !cell->value.final)
		return cc_error(-EPROTO, "it is unfinished, with %u of %u inputs",
				cc_value_count(&cell->value), nterms);
	if (call->plans->algorithm->ordered && !cell->value.ordered)
		return cc_error(-EPROTO, "it is not one fold in rank order");
	if (cc_has(call->plans->shape, CC_PREFIX))
		return 0;
	if (*shape && *shape != cell->value.shape)
		return cc_error(-EPROTO, "its bits may differ from another rank's");
	*shape = cell->value.shape;
	return 0;
}

static int leave_call(struct checker *checker, struct rank *rank)
{
	const struct cc_check_call *call = call_of(checker, rank);
	bool receives = cc_uses(call->plans->shape, CC_OUT, rank->id);
	int err;

	join_planes(checker, rank);
	for (size_t chunk = 0; receives && chunk < count_all(call, CC_OUT); chunk++) {
		err = check_result(checker, rank, chunk);
		if (err)
			return cc_error(err, "on return, chunk %zu: %s", chunk, cc_error_text());
	}
	err = fill(checker, rank, CC_OUT, false) ?: fill(checker, rank, CC_IN, false);
	if (err)
		return cc_error(err, "on return, the caller's write: %s", cc_error_text());
	rank->entered = false;
	rank->call++;
	checker->progress++;
	return 0;
}

/* Runs one rank as far ahead as it can get. */
static int run_rank(struct checker *checker, struct rank *rank)
{
	while (rank->call < checker->ncalls) {
		const struct cc_check_call *call = call_of(checker, rank);
		int err = rank->entered ? 0 : enter_call(checker, rank);
		bool blocked = false;

		for (unsigned int p = 0; err >= 0 && p < call->nplanes; p++) {
			err = run_plane(checker, rank, &rank->planes[p]);
			blocked |= err == BLOCKED;
		}
		if (err >= 0 && blocked)
			return BLOCKED;
		err = err ?: leave_call(checker, rank);
		if (err)
			return cc_error(err, "call %u (%s, %s), rank %u of %u, %s", rank->call,
					call->plans->algorithm->name,
					cc_path_name(call->plans->algorithm->path), rank->id,
					checker->nranks, cc_error_text());
	}
	return 0;
}

static int check_all_consumed(struct checker *checker)
{
	for (size_t set = 0; set <= HEADER_BELLS; set++)
		for (size_t from = 0; from < checker->nranks; from++)
			for (size_t to = 0; to < checker->nranks; to++)
				if (bell(checker, set, from, to)->first)
					return cc_error(-EPROTO,
							"a ring from rank %zu to %zu is left over",
							from, to);
	return 0;
}

static int run_all(struct checker *checker)
{
	const struct rank *stuck;

	do {
		unsigned long before = checker->progress;

		stuck = NULL;
		for (unsigned int id = 0; id < checker->nranks; id++) {
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): cc_check() frees the ranks */
			int err = run_rank(checker, &checker->ranks[id]);

			if (err < 0)
				return err;
			if (err == BLOCKED && !stuck)
				stuck = &checker->ranks[id];
		}
		if (stuck && checker->progress == before)
			return cc_error(-EPROTO, "deadlock: rank %u waits for ever in call %u",
					stuck->id, stuck->call);
	} while (stuck);
	return check_all_consumed(checker);
}

static int set_up(struct checker *checker)
{
	size_t n = checker->nranks;
	uint32_t *clock;

	for (unsigned int i = 0; i < checker->ncalls; i++)
		checker->max_chunks = max_size(checker->max_chunks,
					       max_size(count_all(&checker->calls[i], CC_IN),
							count_all(&checker->calls[i], CC_OUT)));
	checker->nactors = n * CC_MAX_PLANES;
	checker->nslots = n * (n + 1);
	checker->ncells = (CC_MAX_PLANES + 1) * checker->nslots + 2 * n * checker->max_chunks;
	checker->nbells = (CC_MAX_PLANES + 1) * n * n;
	checker->ranks = calloc(n, sizeof(*checker->ranks));
	checker->clocks = calloc((checker->nactors + n) * checker->nactors, sizeof(*clock));
	checker->cells = calloc(checker->ncells, sizeof(*checker->cells));
	checker->bells = calloc(checker->nbells, sizeof(*checker->bells));
	checker->shapes = calloc(checker->ncalls * checker->max_chunks, sizeof(*checker->shapes));
	if (!checker->ranks || !checker->clocks || !checker->cells || !checker->bells ||
	    !checker->shapes)
		return cc_error(-ENOMEM, "no memory to check plans for %zu ranks", n);
	clock = checker->clocks;
	for (unsigned int id = 0; id < n; id++) {
		struct rank *rank = &checker->ranks[id];

		rank->id = id;
		rank->headers.clock = clock;
		clock += checker->nactors;
		for (int p = 0; p < CC_MAX_PLANES; p++, clock += checker->nactors) {
			rank->planes[p].actor = (struct cc_actor){ id * CC_MAX_PLANES + p, clock };
			clock[id * CC_MAX_PLANES + p] = 1;
		}
	}
	return 0;
}

int cc_check(const struct cc_check_call *calls, unsigned int ncalls, unsigned int nranks)
{
	struct checker checker = { calls, ncalls, nranks, .max_chunks = 1 };
	int err;

	if (!ncalls || !nranks || nranks > CC_MAX_RANKS)
		return cc_error(-EINVAL, "the checker takes 1 to %d ranks, and at least one call",
				CC_MAX_RANKS);
	for (unsigned int i = 0; i < ncalls; i++)
		if (!calls[i].nplanes ||
		    calls[i].nplanes > cc_max_planes(calls[i].plans->algorithm))
			return cc_error(-EINVAL, "call %u cannot run on %u planes", i,
					calls[i].nplanes);
	err = set_up(&checker);
	if (!err)
		err = run_all(&checker);
	for (size_t i = 0; checker.bells && i < checker.nbells; i++)
		while (checker.bells[i].first)
			cc_queue_drop(&checker.bells[i]);
	cc_cells_free(checker.cells, checker.ncells);
	free(checker.shapes);
	free(checker.bells);
	free(checker.clocks);
	free(checker.ranks);
	return err;
}
