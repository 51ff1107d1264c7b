// SPDX-License-Identifier: MIT
#include "stream/tracing.h"

/* The first lane is the collectives'. Then each peer has these. */
enum {
	SENDS,
	RECEIVES,
	FIRST_CONTEXT,
	PEER_LANES = FIRST_CONTEXT + COLLCOMM_MAX_CONTEXTS
};

size_t cc_count_lanes(unsigned int nranks)
{
	return 1 + (size_t)nranks * PEER_LANES;
}

static void admit_wait(struct cc_comm *comm, struct cc_operation *operation)
{
	struct cc_awaiting *awaiting = &operation->awaiting;
	struct collcomm_wait *waits = operation->extra;

	awaiting->nwaits = operation->wait.count;
	awaiting->waits = waits ?: &operation->wait.only;
	awaiting->targets = waits ? (uint64_t *)(waits + awaiting->nwaits) :
				    &operation->wait.only_target;
	cc_claim_signals(comm, awaiting);
}

int cc_operation_admit(struct cc_comm *comm, struct cc_operation *operation)
{
	const struct cc_diagnosis *diagnosis = &cc_collective_diagnosis;
	int lane = 0;

	switch (operation->kind) {
	case CC_OP_MESSAGE:
		cc_message_prepare(&operation->progress.message);
		diagnosis = cc_message_diagnosis(&operation->message);
		lane = 1 + operation->message.peer * PEER_LANES +
		       (operation->message.receives ? RECEIVES : SENDS);
		break;
	case CC_OP_PUT:
		operation->progress.put = (struct cc_put_progress){};
		diagnosis = &cc_put_diagnosis;
		lane = 1 + operation->put.peer * PEER_LANES + FIRST_CONTEXT +
		       operation->put.context;
		break;
	case CC_OP_WAIT:
		admit_wait(comm, operation);
		diagnosis = &cc_signal_diagnosis;
		lane = -1;
		break;
	case CC_OP_DEREGISTER:
		lane = -1;
		break;
	default:
		break;
	}
	cc_obstacles_init(&operation->awaiting.obstacles, diagnosis, operation->timeout_ms);
	return lane;
}

static void start(struct cc_comm *comm, struct cc_operation *operation,
		  struct cc_progress *collective)
{
	operation->started = true;
	if (operation->kind == CC_OP_COLLECTIVE) {
		cc_collective_start(collective, comm, &operation->call,
				    &operation->awaiting.obstacles);
	} else if (operation->kind == CC_OP_PROCEDURE) {
		operation->procedure.signature.turn = comm->turn;
		collective->run.comm = comm;
		collective->run.obstacles = &operation->awaiting.obstacles;
		cc_start_arrivals(&collective->run, &operation->procedure.signature);
	}
}

static int step_procedure(struct cc_comm *comm, struct cc_operation *operation, struct cc_run *run)
{
	int err = cc_step_arrivals(run, &operation->procedure.signature);

	if (err)
		return err;
	cc_end_exchange(comm);
	comm->setup_timeout_ms = operation->timeout_ms;
	err = operation->procedure.run(comm, operation->extra);
	if (!err)
		cc_end_turn(comm);
	return err;
}

static int step_wait(struct cc_comm *comm, struct cc_awaiting *awaiting)
{
	unsigned int first = awaiting->next;
	int err = cc_await_signals(comm, awaiting);

	if (cc_is_traced(comm->traced))
		cc_record_signals_seen(comm, awaiting, first);
	return err;
}

static __always_inline int step(struct cc_comm *comm, struct cc_operation *operation,
				struct cc_progress *collective)
{
	struct cc_obstacles *obstacles = &operation->awaiting.obstacles;

	if (!operation->started)
		start(comm, operation, collective);
	switch (operation->kind) {
	case CC_OP_COLLECTIVE:
		return cc_collective_step(collective);
	case CC_OP_REFUSAL:
		operation->call.signature.turn = comm->turn;
		cc_refuse_turn(comm, &operation->call.signature);
		return 0;
	case CC_OP_PROCEDURE:
		return step_procedure(comm, operation, &collective->run);
	case CC_OP_MESSAGE:
		return cc_message_step(comm, &operation->message, &operation->progress.message,
				       obstacles);
	case CC_OP_PUT:
		return cc_put_step(comm, &operation->put, &operation->progress.put, obstacles);
	case CC_OP_WAIT:
		return step_wait(comm, &operation->awaiting);
	default:
		return cc_window_deregister(comm, operation->window) ? cc_check_any_failure(comm) :
								       0;
	}
}

static int step_traced(struct cc_comm *comm, struct cc_operation *operation,
		       struct cc_progress *collective)
{
	int err;

	if (!operation->started)
		cc_record_begin(comm, operation);
	comm->trace = operation->trace;
	comm->traced = operation->traced.with_tasks ? &operation->traced : NULL;
	/* A collective goes on with the wait that blocked it. */
	if (operation->started && operation->kind != CC_OP_COLLECTIVE)
		cc_trace_mark(comm->traced);
	err = step(comm, operation, collective);
	comm->traced = NULL;
	if (!err)
		cc_record_end(comm, operation, 0);
	return err;
}

int cc_operation_step(struct cc_comm *comm, struct cc_operation *operation,
		      struct cc_progress *collective)
{
	int err = operation->started ? 0 : cc_check_any_failure(comm);

	if (err)
		return err;
	return cc_is_traced(operation->trace) ? step_traced(comm, operation, collective) :
						step(comm, operation, collective);
}

void cc_operation_abandon(struct cc_comm *comm, struct cc_operation *operation,
			  struct cc_progress *collective, int err)
{
	if (cc_is_traced(operation->trace))
		cc_record_end(comm, operation, err);
	if (operation->kind == CC_OP_COLLECTIVE)
		cc_collective_abandon(collective, err);
	else if (operation->kind == CC_OP_PROCEDURE)
		cc_spread_failure(comm);
	else if (operation->kind == CC_OP_MESSAGE)
		cc_message_abandon(comm, &operation->progress.message);
	else if (operation->kind == CC_OP_PUT)
		cc_put_abandon(comm, &operation->progress.put);
}

static bool lies_in(struct cc_span span, const struct cc_window *window)
{
	return cc_overlap(span.start, span.size, window->own.address, window->own.size);
}

bool cc_operation_uses(const struct cc_comm *comm, const struct cc_operation *operation,
		       const struct cc_progress *collective, const struct cc_window *window)
{
	const struct cc_message_progress *message = &operation->progress.message;
	const struct cc_put *put = &operation->put;

	switch (operation->kind) {
	case CC_OP_COLLECTIVE:
		for (int side = CC_IN; side <= CC_OUT; side++)
			if (lies_in(cc_call_span(&operation->call, side, &comm->transport),
				    window) ||
			    (operation->started && collective->stage == CC_RUNNING &&
			     collective->run.windows[side] == window))
				return true;
		return false;
	case CC_OP_MESSAGE:
		return lies_in(cc_message_span(&operation->message), window) ||
		       (message->stage == CC_OFFLOADED && message->window == window);
	case CC_OP_PUT:
		return put->window == window ||
		       lies_in((struct cc_span){ put->source, put->bytes }, window);
	default:
		return false;
	}
}
