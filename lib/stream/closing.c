// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "health/closing.h"
#include "stream/closing.h"

static struct cc_closing describe_completed(const struct cc_comm *comm, unsigned int peer)
{
	struct cc_closing closing = cc_closing_with_nothing_queued(0);
	const struct cc_link *link = cc_find_link(comm, peer);

	if (!link)
		return closing;
	closing.messages[0] = link->messages.remote[0];
	closing.messages[1] = link->messages.remote[1];
	for (int context = 0; context < COLLCOMM_MAX_CONTEXTS; context++)
		for (int signal = 0; signal < COLLCOMM_MAX_SIGNALS; signal++)
			closing.signals += link->signals.sent[context][signal];
	return closing;
}

static void announce(struct cc_comm *comm, const struct cc_operations *queued)
{
	struct cc_closing *closings = calloc(comm->transport.nranks, sizeof(*closings));
	const struct cc_operation *operation;
	uint32_t last_turn = comm->turn - 1;

	/* It is tried again after a tick. */
	if (!closings)
		return;
	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++)
		closings[peer] = describe_completed(comm, peer);
	TAILQ_FOREACH(operation, queued, live) {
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
	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++)
		closings[peer].last_turn = last_turn;
	cc_announce_closing(&comm->transport, closings);
	free(closings);
}

static bool caller_waits(const struct cc_scheduler *scheduler)
{
	const struct cc_operation *operation;

	if (READ_ONCE(scheduler->queue->stopping) || cc_exit_is_waiting())
		return true;
	TAILQ_FOREACH(operation, &scheduler->live, live)
		if (operation->stream && READ_ONCE(operation->stream->sleepers))
			return true;
	return false;
}

void cc_attend_to_closing(struct cc_scheduler *scheduler, uint64_t now)
{
	struct cc_queue *queue = scheduler->queue;
	/* Before the last operations. Pairs with the releases of cc_queue.closing_time. */
	uint64_t closing_time = smp_load_acquire(&queue->closing_time);

	if (closing_time && now >= closing_time && !READ_ONCE(queue->incoming))
		announce(queue->comm, &scheduler->live);
	if (cc_is_held_up(scheduler->obstacles, now) && caller_waits(scheduler))
		cc_census_answer();
}

void cc_close_at_exit(struct cc_census_entry *entry)
{
	struct cc_queue *queue = container_of(entry, struct cc_queue, census);

	/* After the last operations. Pairs with the acquire in cc_attend_to_closing(). */
	smp_store_release(&queue->closing_time, cc_run_time());
	/* Hands over the communicator. Pairs with the release in cc_queue_retire(). */
	if (smp_load_acquire(&queue->retired) == READ_ONCE(queue->submitted))
		announce(queue->comm, &(struct cc_operations){});
}
