// SPDX-License-Identifier: MIT
#include "collective/header.h"
#include "comm/lending.h"
#include "comm/passage.h"
#include "collective/wide.h"

/* Where a task's chunks lie in its blocks, in elements. */
struct extent {
	size_t first;
	size_t count;
};

static const struct cc_wide_place *places_of(const struct cc_run *run,
					     const struct cc_wide_task *task)
{
	return run->comm->wide->plan.places + task->first;
}

static const struct cc_block *block_of(const struct cc_run *run, struct cc_wide_place place)
{
	return &run->comm->blocks[place.space == CC_OUTPUT ? CC_OUT : CC_IN][place.index];
}

static size_t count_block(const struct cc_run *run, const struct cc_wide_task *task)
{
	const struct cc_wide_place *places = places_of(run, task);
	unsigned int nplaces = task->kind >= CC_WIDE_COPY ? task->nsrc + 1 : 1;

	if (likely(!run->call->uneven))
		return run->count;
	for (unsigned int i = 0; i < nplaces; i++)
		if (places[i].space != CC_SLOT)
			return block_of(run, places[i])->count;
	return run->comm->blocks[CC_OUT][0].count;
}

static struct extent extent_of(const struct cc_run *run, unsigned int plane,
			       const struct cc_wide_task *task)
{
	const struct cc_wide *wide = run->comm->wide;
	size_t slice = wide->planes[plane].round * run->nplanes + plane;
	size_t first = (slice * wide->plan.nchunks + task->chunk) * run->slicing.chunk;
	size_t count = task->nchunks ? count_block(run, task) : 0;

	return (struct extent){
		first,
		first < count ? min_size(count - first, task->nchunks * run->slicing.chunk) : 0
	};
}

static char *locate(const struct cc_run *run, unsigned int plane, struct cc_wide_place place,
		    size_t first)
{
	const uint8_t *shift = run->call->shift;

	if (place.space == CC_SLOT)
		return run->comm->wide->planes[plane].scratch +
		       (place.index * run->slicing.chunk << shift[CC_OUT]);
	return block_of(run, place)->start +
	       (first << shift[place.space == CC_OUTPUT ? CC_OUT : CC_IN]);
}

static size_t bytes_of(const struct cc_run *run, const struct cc_wide_task *task, size_t count)
{
	return count << run->call->shift[task->raw ? CC_IN : CC_OUT];
}

static void record_work(struct cc_comm *comm, unsigned int plane, enum cc_trace_kind kind,
			size_t bytes)
{
	if (cc_is_traced(comm->traced))
		cc_trace_data(comm->traced, cc_trace_lap(comm->traced),
			      cc_route_to(comm, plane, comm->transport.rank), kind, false, bytes);
}

static void work(struct cc_run *run, unsigned int plane, const struct cc_wide_task *task)
{
	const struct cc_wide_place *places = places_of(run, task);
	struct extent extent = extent_of(run, plane, task);
	const struct cc_call *call = run->call;
	struct cc_comm *comm = run->comm;
	struct cc_fold fold;

	if (!extent.count)
		return;
	for (unsigned int i = 0; i < task->nsrc; i++)
		comm->sources[i] = locate(run, plane, places[i], extent.first);
	comm->destinations[0] = locate(run, plane, places[task->nsrc], extent.first);
	if (task->kind == CC_WIDE_COPY && comm->sources[0] == comm->destinations[0])
		return;
	cc_trace_mark(comm->traced);
	if (task->kind == CC_WIDE_COPY) {
		memcpy(comm->destinations[0], comm->sources[0], bytes_of(run, task, extent.count));
		record_work(comm, plane, CC_TRACE_MEMCPY, bytes_of(run, task, extent.count));
		return;
	}
	fold = (struct cc_fold){
		.src = comm->sources,
		.dst = comm->destinations,
		.count = extent.count,
		.nsrc = task->nsrc,
		.ndst = 1,
		.divisor =
			cc_count_terms(call->shape, comm->transport.rank, comm->transport.nranks),
		.far = run->distance != CC_NEAR,
		.scales = comm->scales,
		.period = call->period,
		.phase = call->period ? extent.first % call->period : 0,
	};
	cc_fold(comm, task->final ? call->fold : call->partial_fold, &fold, call->shift);
	record_work(comm, plane, CC_TRACE_REDUCE_INLINE, extent.count << call->shift[CC_OUT]);
}

/* Counts @bytes of data as moved, and passes the tasks that have none left. */
static void pass(const struct cc_run *run, unsigned int plane, struct cc_wide_message *message,
		 size_t bytes)
{
	for (message->done += bytes; message->task < message->end; message->task++) {
		size_t whole =
			bytes_of(run, message->task, extent_of(run, plane, message->task).count);

		if (message->done < whole)
			return;
		message->done -= whole;
	}
}

static bool is_through(const struct cc_wide_message *message)
{
	return !message->header_left && message->task == message->end;
}

static int add_message(struct cc_run *run, unsigned int plane, const struct cc_wide_task *task,
		       const struct cc_wide_task *end)
{
	struct cc_comm *comm = run->comm;
	struct cc_wide_plane *at = &comm->wide->planes[plane];
	struct cc_wide_message *message = &at->messages[at->nmessages];

	*message = (struct cc_wide_message){ task, end, .header = run->call->signature,
					     .peer = task->peer,
					     .receives = task->kind == CC_WIDE_RECEIVE };
	/* Each plane has streams of its own, so each checks its first slice. */
	message->header_left = at->round ? 0 : sizeof(message->header);
	pass(run, plane, message, 0);
	if (is_through(message))
		return 0;
	at->nmessages++;
	if (!cc_is_remote(&comm->transport, task->peer))
		return 0;
	return cc_find_wire(comm, task->peer, CC_PLANE_WIRE + plane, &message->wire);
}

/* Does it, if it is a copy or a fold. */
static int begin_step(struct cc_run *run, unsigned int plane)
{
	struct cc_wide *wide = run->comm->wide;
	const struct cc_wide_task *task = wide->plan.tasks + wide->planes[plane].task,
				  *first = task;
	int err = 0;

	for (bool ended = false; !err && !ended; task++) {
		ended = task->ends_step;
		if (task->kind >= CC_WIDE_COPY) {
			work(run, plane, task);
		} else if (ended || task[1].kind != task->kind || task[1].peer != task->peer) {
			err = add_message(run, plane, first, task + 1);
			first = task + 1;
		}
	}
	wide->planes[plane].task = task - wide->plan.tasks;
	if (cc_is_traced(run->comm->traced))
		run->comm->traced->receives_open[plane] = run->comm->traced->plane_end[plane];
	return err;
}

static void describe(const struct cc_run *run, unsigned int plane, struct cc_wide_message *message,
		     struct cc_transfer *transfer)
{
	size_t skip = sizeof(message->header) - message->header_left + message->done;

	transfer->wire = message->wire;
	transfer->receives = message->receives;
	transfer->npieces = 0;
	cc_add_piece(transfer, &message->header, sizeof(message->header), &skip);
	for (const struct cc_wide_task *task = message->task;
	     task < message->end && transfer->npieces < CC_MAX_PIECES; task++) {
		struct extent extent = extent_of(run, plane, task);

		if (extent.count)
			cc_add_piece(transfer,
				     locate(run, plane, *places_of(run, task), extent.first),
				     bytes_of(run, task, extent.count), &skip);
	}
}

static size_t count_data(const struct cc_wide_message *message, size_t moved)
{
	return moved - min_size(moved, message->header_left);
}

static int account(struct cc_run *run, unsigned int plane, struct cc_wide_message *message,
		   size_t moved)
{
	size_t data = count_data(message, moved), of_header = moved - data;
	struct cc_comm *comm = run->comm;
	struct cc_wire *wire = message->wire;

	message->header_left -= of_header;
	if (of_header && !message->header_left &&
	    unlikely(!cc_same_call(&message->header, &run->call->signature)))
		return cc_fail_disagreement(comm, &run->call->signature, message->peer,
					    &message->header);
	pass(run, plane, message, data);
	if (message->receives) {
		cc_tally(comm->peer_bytes, data);
	} else if (!wire) {
		cc_tally(comm->staged_bytes, data);
	} else if (wire->pair && !wire->unflushed) {
		wire->unflushed = true;
		comm->wide->unflushed[comm->wide->nunflushed++] = wire;
	}
	return 0;
}

/* These two return whether any bytes moved, or an error. */
static int move_local(struct cc_run *run, unsigned int plane, struct cc_wide_message *message)
{
	struct cc_comm *comm = run->comm;
	struct cc_transfer transfer;
	size_t moved;

	if (cc_is_traced(comm->traced) &&
	    !cc_record_ring_look(comm, plane, message->peer, message->receives))
		return false;
	describe(run, plane, message, &transfer);
	moved = cc_ring_move(&comm->wide->rings, &comm->transport, message->peer, plane,
			     message->receives, transfer.pieces, transfer.npieces);
	if (moved && cc_is_traced(comm->traced))
		cc_record_ring_move(comm, plane, message->peer, message->receives,
				    count_data(message, moved));
	return moved ? account(run, plane, message, moved) ?: true : false;
}

static int move_remote(struct cc_run *run, unsigned int plane, struct cc_wide_message **messages,
		       unsigned int count)
{
	struct cc_transfer transfers[CC_MAX_TRANSFERS];
	struct cc_passage passages[CC_MAX_TRANSFERS];
	unsigned int nmoved = 0;
	int err = 0;

	for (unsigned int i = 0; i < count; i++)
		describe(run, plane, messages[i], &transfers[i]);
	cc_trace_mark(run->comm->traced);
	cc_net_move(run->comm->transport.net, transfers, count);
	for (unsigned int i = 0; !err && i < count; i++) {
		struct cc_wide_message *message = messages[i];
		size_t data = count_data(message, transfers[i].moved);

		if (!transfers[i].moved)
			continue;
		err = account(run, plane, message, transfers[i].moved);
		passages[nmoved++] = (struct cc_passage){ message->wire, data, message->receives,
							  is_through(message) };
	}
	cc_note_transfers(run->comm, plane, passages, nmoved);
	return err ?: !!nmoved;
}

/* Tries up to CC_MAX_TRANSFERS messages. The network's go first, since they take longest. */
static int move_some(struct cc_run *run, unsigned int plane, struct cc_wide_message *messages,
		     unsigned int count)
{
	struct cc_wide_message *remote[CC_MAX_TRANSFERS];
	unsigned int nremote = 0;
	int status;

	for (unsigned int i = 0; i < count; i++)
		if (messages[i].wire)
			remote[nremote++] = &messages[i];
	status = nremote ? move_remote(run, plane, remote, nremote) : 0;
	for (unsigned int i = 0; status >= 0 && i < count; i++)
		if (!messages[i].wire)
			status = move_local(run, plane, &messages[i]) ?: status;
	return status;
}

static int move_all(struct cc_run *run, unsigned int plane)
{
	struct cc_wide_plane *at = &run->comm->wide->planes[plane];
	unsigned int kept = 0;
	bool any = false;

	for (unsigned int first = 0; first < at->nmessages; first += CC_MAX_TRANSFERS) {
		int moved = move_some(run, plane, at->messages + first,
				      min_size(at->nmessages - first, CC_MAX_TRANSFERS));

		if (moved < 0)
			return moved;
		any |= moved;
	}
	for (unsigned int i = 0; any && i < at->nmessages; i++)
		if (!is_through(&at->messages[i]))
			at->messages[kept++] = at->messages[i];
	if (any)
		at->nmessages = kept;
	return any;
}

/* Up to the end of one try at a step's messages. Returns whether it got on, or an error. */
static int advance(struct cc_run *run, unsigned int plane)
{
	struct cc_wide *wide = run->comm->wide;
	struct cc_wide_plane *at = &wide->planes[plane];
	bool begun = false;
	int err = 0;

	while (!err && !at->nmessages && at->round < run->slicing.rounds) {
		begun = true;
		if (at->task < wide->plan.ntasks) {
			err = begin_step(run, plane);
			continue;
		}
		at->task = 0;
		if (++at->round < run->slicing.rounds)
			err = cc_check_failure(run->comm);
	}
	return err ?: move_all(run, plane) ?: begun;
}

static bool flush(struct cc_comm *comm)
{
	struct cc_wide *wide = comm->wide;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < wide->nunflushed; i++) {
		struct cc_wire *wire = wide->unflushed[i];

		wire->unflushed = !cc_wire_flush(comm->transport.net, wire);
		if (wire->unflushed)
			wide->unflushed[kept++] = wire;
	}
	wide->nunflushed = kept;
	return !kept;
}

static int await_wire(struct cc_run *run, struct cc_wire *wire, bool receives, bool arming)
{
	if (cc_wire_error(wire)) {
		run->obstacles->count = 0;
		return cc_await_explanation(run->comm, wire, run->obstacles) ?:
			       cc_fail_missed(run->comm, wire->peer);
	}
	if (arming)
		cc_wire_arm(run->comm->transport.net, wire, receives);
	return 0;
}

/* On one host, the headers show whether a rank that has gone did its part. */
static int await_ring(struct cc_run *run, unsigned int plane, struct cc_wide_message *message)
{
	struct cc_comm *comm = run->comm;
	int moved;

	if (!comm->transport.net || !cc_net_has_gone(comm->transport.net, message->peer))
		return 0;
	/* What it did is looked for after its departure, which would follow that. */
	moved = move_all(run, plane);
	if (moved)
		return moved < 0 ? moved : CC_BLOCKED;
	return cc_check_failure(comm) ?: cc_fail_missed(comm, message->peer);
}

/* Returns CC_BLOCKED or an error. */
static int stall(struct cc_run *run, unsigned int peer)
{
	struct cc_wide *wide = run->comm->wide;
	bool arming = cc_stall(run->comm, &wide->stall, run->obstacles, peer), flushing = true;
	int err = 0;

	for (unsigned int plane = 0; plane < run->nplanes; plane++) {
		struct cc_wide_plane *at = &wide->planes[plane];

		flushing &= !at->nmessages;
		for (unsigned int i = 0; !err && i < at->nmessages; i++) {
			struct cc_wide_message *message = &at->messages[i];

			if (message->wire)
				err = await_wire(run, message->wire, message->receives, arming);
			else if (arming)
				err = await_ring(run, plane, message);
		}
	}
	for (unsigned int i = 0; flushing && !err && i < wide->nunflushed; i++)
		err = await_wire(run, wide->unflushed[i], false, arming);
	/* It has not armed them all. */
	if (err)
		wide->stall.armed = false;
	return err ?: CC_BLOCKED;
}

static int move_planes(struct cc_run *run)
{
	struct cc_wide *wide = run->comm->wide;

	for (;;) {
		const struct cc_wide_message *pending = NULL;
		bool any = false, ended = true;

		for (unsigned int plane = 0; plane < run->nplanes; plane++) {
			const struct cc_wide_plane *at = &wide->planes[plane];
			int status = advance(run, plane);

			if (status < 0)
				return status;
			any |= status;
			ended &= at->round == run->slicing.rounds;
			pending = at->nmessages ? &at->messages[at->nmessages - 1] : pending;
		}
		if (any)
			cc_unstall(&wide->stall, run->obstacles);
		if (ended)
			return flush(run->comm) ? 0 : stall(run, wide->unflushed[0]->peer);
		if (!any && pending)
			return stall(run, pending->peer);
	}
}

void cc_wide_start(struct cc_run *run, struct cc_choice choice)
{
	struct cc_comm *comm = run->comm;
	struct cc_wide *wide = comm->wide;
	const struct cc_call *call = run->call;
	struct cc_wide_plan *plan = &wide->plan;

	if (plan->algorithm != &cc_wide_algorithms[choice.algorithm] ||
	    plan->shape.pattern != call->shape.pattern || plan->shape.root != call->shape.root)
		cc_wide_build(plan, choice.algorithm, call->shape);
	run->wide = true;
	run->algorithm = &plan->algorithm->common;
	run->nplanes = choice.nplanes;
	run->slicing = cc_wide_slice(plan, run->count, call->shift[CC_OUT], choice.nplanes);
	run->distance = cc_distance(comm, run->count << call->shift[CC_OUT], true);
	for (int plane = 0; plane < CC_MAX_PLANES; plane++) {
		wide->planes[plane].round = 0;
		wide->planes[plane].task = 0;
		wide->planes[plane].nmessages = 0;
	}
	wide->stall = (struct cc_stall){};
	wide->stage = comm->transport.net ? CC_WIDE_MOVING : CC_WIDE_OPENING;
	if (comm->transport.net)
		cc_record_call(&comm->self->entered, &call->signature);
	else
		cc_post_headers(comm, &call->signature, "", 0);
}

/* On one host the rings are in the slots, which are free only between two exchanges of headers. */
int cc_wide_step(struct cc_run *run)
{
	const struct cc_signature *call = &run->call->signature;
	struct cc_comm *comm = run->comm;
	struct cc_wide *wide = comm->wide;
	int err;

	if (wide->stage == CC_WIDE_OPENING) {
		err = cc_await_headers(comm, call, &run->headers_checked, run->obstacles);
		if (err)
			return err;
		wide->stage = CC_WIDE_MOVING;
	}
	if (wide->stage == CC_WIDE_MOVING) {
		err = move_planes(run);
		if (err || comm->transport.net)
			return err;
		wide->stage = CC_WIDE_CLOSING;
		cc_end_exchange(comm);
		run->headers_checked = 0;
		cc_post_headers(comm, call, "", 0);
	}
	return cc_await_headers(comm, call, &run->headers_checked, run->obstacles);
}
