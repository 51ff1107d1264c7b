// SPDX-License-Identifier: MIT
/*
 * A rank is closing once its caller is in collcomm_destroy(). An exit handler may never get there,
 * because it first waits for a stream. It may also mean to communicate after that wait, so the rank
 * closes only if all ranks are held up, when none can get on by itself.
 */
#include <string.h>

#include "base/clock.h"
#include "queue/closing.h"
#include "queue/queue.h"

/* Shorter than CC_HELD_UP_TIME, so the waits of all ranks that answer one census overlap. */
#define CENSUS_TIME (500 * CC_MSEC)

static struct cc_closing describe_completed(const struct cc_engine *engine, unsigned int peer)
{
	const struct cc_link *link = &engine->links[peer];
	struct cc_closing closing = {
		.flags = CC_IS_CLOSING | CC_NO_MORE_SENDS | CC_NO_MORE_RECEIVES,
		.messages = { link->remote_messages[0], link->remote_messages[1] },
	};

	memset(closing.no_more_signals, UINT8_MAX, sizeof(closing.no_more_signals));
	for (int context = 0; context < COLLCOMM_MAX_CONTEXTS; context++)
		for (int signal = 0; signal < COLLCOMM_MAX_SIGNALS; signal++)
			closing.signals += link->signalled[context][signal];
	return closing;
}

static void announce(const struct cc_scheduler *scheduler)
{
	struct cc_engine *engine = scheduler->queue->engine;
	struct cc_closing closings[CC_MAX_RANKS];
	const struct cc_operation *operation;
	uint32_t last_turn = engine->turn - 1;

	for (unsigned int peer = 0; peer < engine->transport.nranks; peer++)
		closings[peer] = describe_completed(engine, peer);
	TAILQ_FOREACH(operation, &scheduler->live, live) {
		const struct cc_message *message = &operation->message;
		const struct cc_put *put = &operation->put;

		if (operation->kind == CC_OP_COLLECTIVE || operation->kind == CC_OP_REFUSAL ||
		    operation->kind == CC_OP_PROCEDURE)
			last_turn++;
		else if (operation->kind == CC_OP_MESSAGE)
			closings[message->peer].flags &=
				~(message->receives ? CC_NO_MORE_RECEIVES : CC_NO_MORE_SENDS);
		else if (operation->kind == CC_OP_PUT && put->signal != CC_NO_SIGNAL)
			closings[put->peer].no_more_signals[put->context] &= ~(1U << put->signal);
	}
	for (unsigned int peer = 0; peer < engine->transport.nranks; peer++)
		closings[peer].last_turn = last_turn;
	cc_announce_closing(&engine->transport, closings);
}

/* What is ahead on those streams is another communicator's work, whose proxy must know. */
static void mark_holding_streams(const struct cc_scheduler *scheduler)
{
	const struct cc_operation *first;

	TAILQ_FOREACH(first, &scheduler->held, link)
		WRITE_ONCE(first->stream->holds_up_exit, true);
}

static bool all_are_held_up(struct cc_closer *closer, struct cc_transport *transport, uint64_t now)
{
	uint32_t census = cc_current_census(transport);

	if (!closer->census_seen || census != closer->census) {
		closer->census_is_fresh = closer->census_seen;
		closer->census = census;
		closer->census_seen = now;
	}
	if (closer->census_is_fresh && cc_all_have_answered(transport, census))
		return true;
	if (now - closer->census_seen >= CENSUS_TIME)
		cc_start_census(transport, census + 1);
	return false;
}

static void look(struct cc_closer *closer, struct cc_scheduler *scheduler, uint64_t now)
{
	struct cc_queue *queue = scheduler->queue;
	bool caller_waits = closer->closing, holds_up_exit = false;
	const struct cc_operation *operation;

	TAILQ_FOREACH(operation, &scheduler->live, live) {
		if (!operation->stream)
			continue;
		caller_waits |= READ_ONCE(operation->stream->sleepers);
		holds_up_exit |= READ_ONCE(operation->stream->holds_up_exit);
	}
	if (caller_waits || holds_up_exit)
		cc_answer_if_held_up(queue->engine, scheduler->obstacles, now);
	if (!holds_up_exit)
		closer->census_seen = 0;
	else if (!closer->closing && !READ_ONCE(queue->incoming))
		closer->closing = all_are_held_up(closer, &queue->engine->transport, now);
	if (!closer->closing)
		return;
	announce(scheduler);
	if (READ_ONCE(queue->holds_up_exit))
		mark_holding_streams(scheduler);
}

/* The first look is a tick later, since a queue that has ended by then needs no announcement. */
void cc_closer_begin(struct cc_closer *closer)
{
	if (closer->closing)
		return;
	closer->closing = true;
	closer->next_look = cc_run_time() + CC_TICK;
}

void cc_closer_look(struct cc_closer *closer, struct cc_scheduler *scheduler)
{
	uint64_t now = cc_run_time();

	if (now < closer->next_look)
		return;
	closer->next_look = now + CC_TICK;
	look(closer, scheduler, now);
}
