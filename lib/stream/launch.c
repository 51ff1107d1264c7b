// SPDX-License-Identifier: MIT

#include "base/clock.h"
#include "base/yield.h"
#include "comm/lending.h"
#include "stream/launch.h"
#include "stream/proxy.h"
#include "stream/scheduler.h"

#define NO_TICKET UINT64_MAX
/* No one thing wakes a thread for several communicators, so it naps, for ever longer. */
#define YIELDING_TIME (500 * CC_USEC)
#define LONGEST_NAP CC_MSEC

static void lock_streams(const struct cc_operation *operations)
{
	for (uintptr_t last = 0;;) {
		struct collcomm_stream *next = NULL;

		for (const struct cc_operation *other = operations; other; other = other->next)
			if ((uintptr_t)other->stream > last &&
			    (!next || (uintptr_t)other->stream < (uintptr_t)next))
				next = other->stream;
		if (!next)
			return;
		cc_stream_lock_tickets(next);
		last = (uintptr_t)next;
	}
}

/* Those without a stream get @own, except refusals, which hold nobody up. */
static void take_tickets(struct cc_operation *operations, struct collcomm_stream *own)
{
	struct cc_operation *first, *other;

	for (first = operations; first; first = first->next) {
		if (!first->stream && first->kind != CC_OP_REFUSAL)
			first->stream = own;
		first->ticket = first->stream ? NO_TICKET : 0;
	}
	lock_streams(operations);
	for (first = operations; first; first = first->next) {
		uint64_t count = 0, ticket;

		if (first->ticket != NO_TICKET)
			continue;
		for (other = first; other; other = other->next)
			count += other->stream == first->stream;
		ticket = cc_stream_deal(first->stream, count);
		for (other = first; count; other = other->next) {
			if (other->stream == first->stream) {
				other->ticket = ticket;
				count--;
			}
		}
	}
}

/* Returns the chain of the queues that have a batch. */
static struct cc_queue *deal(struct cc_operation *operation, const struct collcomm_stream *own)
{
	struct cc_queue *queues = NULL;

	for (struct cc_operation *next; operation; operation = next) {
		struct cc_batch *batch = &operation->queue->batch;

		if (!batch->latest) {
			*batch = (struct cc_batch){ .earliest = operation, .next = queues };
			queues = operation->queue;
		}
		next = operation->next;
		operation->next = batch->latest;
		batch->latest = operation;
		batch->count++;
		batch->has_stream |= operation->stream && operation->stream != own;
		batch->has_procedure |= operation->kind == CC_OP_PROCEDURE;
	}
	return queues;
}

/* A procedure blocks until its peers act, and they may be this thread's other communicators. */
static bool needs_proxy(struct cc_queue *queue, bool several)
{
	int err;

	if (queue->batch.has_stream || !cc_queue_is_idle(queue))
		return true;
	if (!several || !queue->batch.has_procedure)
		return false;
	err = cc_proxy_start(queue);
	if (err)
		cc_fail_here(queue->comm, err);
	return !err;
}

static bool any_cleared(const struct cc_queue *queue)
{
	for (; queue; queue = queue->batch.next)
		if (!cc_scheduler_is_idle(&queue->scheduler) &&
		    cc_any_cleared(queue->scheduler.obstacles))
			return true;
	return false;
}

static void await_any(struct cc_queue *queues)
{
	uint64_t start = cc_now();

	while (!any_cleared(queues)) {
		uint64_t waited = cc_now() - start;

		for (struct cc_queue *queue = queues; queue; queue = queue->batch.next)
			if (cc_has_idle_hook(queue->comm))
				cc_run_idle_hook(queue->comm);
		if (waited < YIELDING_TIME && cc_yield(cc_now()))
			continue;
		for (struct cc_queue *queue = queues; queue; queue = queue->batch.next) {
			struct cc_scheduler *scheduler = &queue->scheduler;
			int err = cc_scheduler_is_idle(scheduler) ?
					  0 :
					  cc_watch(queue->comm, scheduler->obstacles);

			if (err) {
				cc_scheduler_fail(scheduler, err);
				return;
			}
		}
		cc_nap(min_size(waited / 8, LONGEST_NAP));
	}
}

static void await_one(struct cc_queue *queue)
{
	struct cc_obstacles *obstacles = queue->scheduler.obstacles;
	struct cc_comm *comm = queue->comm;
	int err = obstacles->next ? cc_wait_long(comm, obstacles, comm->waiting.patience) :
				    cc_wait(comm, obstacles);

	if (err)
		cc_scheduler_fail(&queue->scheduler, err);
}

static void drive(struct cc_queue *queues)
{
	for (;;) {
		struct cc_queue *blocked = NULL;
		unsigned int nblocked = 0;
		bool again = false;

		for (struct cc_queue *queue = queues; queue; queue = queue->batch.next) {
			if (cc_scheduler_is_idle(&queue->scheduler))
				continue;
			again |= cc_scheduler_pass(&queue->scheduler);
			blocked = queue;
			nblocked++;
		}
		if (!blocked)
			return;
		if (!again)
			nblocked == 1 ? await_one(blocked) : await_any(queues);
	}
}

int cc_launch(struct cc_operation *operations)
{
	struct cc_queue *queues, *driven = NULL, *next;
	struct collcomm_stream own;
	bool several;
	int err;

	cc_stream_init(&own);
	take_tickets(operations, &own);
	queues = deal(operations, &own);
	several = queues && queues->batch.next;
	for (struct cc_queue *queue = queues; queue; queue = next) {
		struct cc_batch *batch = &queue->batch;

		next = batch->next;
		if (needs_proxy(queue, several)) {
			cc_proxy_submit(queue, batch->latest, batch->earliest, batch->count);
		} else {
			queue->submitted += batch->count;
			cc_scheduler_admit(&queue->scheduler, batch->latest);
			batch->next = driven;
			driven = queue;
		}
		batch->latest = NULL;
	}
	drive(driven);
	cc_stream_await(&own, own.queued);
	err = cc_stream_status(&own, own.queued);
	cc_stream_exit(&own);
	return err;
}
