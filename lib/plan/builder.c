// SPDX-License-Identifier: MIT
/* An algorithm runs twice: first with no arrays, to count what it adds. */
#include <errno.h>
#include <stdlib.h>

#include "plan/builder.h"

void cc_add_task(struct cc_plan *plan, enum cc_task_kind kind, unsigned int chunk, bool final)
{
	if (plan->tasks)
		plan->tasks[plan->ntasks] = (struct cc_task){
			.kind = kind, .final = final, .chunk = chunk, .first = plan->nplaces
		};
	plan->ntasks++;
}

static void add_place(struct cc_plan *plan, struct cc_place place, bool source, bool crossing)
{
	if (plan->tasks) {
		struct cc_task *task = &plan->tasks[plan->ntasks - 1];

		task->nsrc += source;
		task->ndst += !source;
		task->noutputs += !source && place.space == CC_OUTPUT;
		task->ncrossing += crossing;
		place.crossing = crossing;
		plan->places[plan->nplaces] = place;
	}
	plan->nplaces++;
}

void cc_add_own(struct cc_plan *plan, struct cc_place place)
{
	add_place(plan, place, true, false);
}

void cc_add_received(struct cc_plan *plan, struct cc_place place)
{
	add_place(plan, place, true, true);
}

void cc_add_destination(struct cc_plan *plan, struct cc_place place)
{
	add_place(plan, place, false, place.space == CC_OUTPUT && place.rank != plan->rank);
}

static void add_peer(struct cc_plan *plan, unsigned int peer)
{
	add_place(plan, (struct cc_place){ .space = CC_PEER, .rank = peer }, true, false);
}

void cc_add_notify(struct cc_plan *plan, enum cc_task_kind kind, unsigned int peer)
{
	cc_add_task(plan, kind, 0, false);
	add_peer(plan, peer);
}

/* Each rank starts at a different peer, and first waits for the one that rang it first. */
void cc_add_rings(struct cc_plan *plan)
{
	if (plan->nranks > 1)
		cc_add_task(plan, CC_NOTIFY_RECORD, 0, false);
	for (unsigned int step = 1; step < plan->nranks; step++)
		add_peer(plan, (plan->rank + step) % plan->nranks);
}

void cc_add_waits(struct cc_plan *plan)
{
	if (plan->nranks > 1)
		cc_add_task(plan, CC_NOTIFY_WAIT, 0, false);
	for (unsigned int step = 1; step < plan->nranks; step++)
		add_peer(plan, (plan->rank + plan->nranks - step) % plan->nranks);
}

void cc_add_barrier(struct cc_plan *plan)
{
	cc_add_rings(plan);
	cc_add_waits(plan);
}

void cc_add_offer(struct cc_plan *plan, unsigned int chunk)
{
	if (cc_zero_copy(plan))
		return;
	cc_add_task(plan, CC_MEMCPY, chunk, false);
	cc_add_own(plan, cc_input(plan->rank));
	cc_add_destination(plan, cc_offered(plan, plan->rank, chunk));
}

void cc_add_delivery(struct cc_plan *plan, unsigned int chunk, const unsigned int *children,
		     unsigned int nchildren)
{
	if (cc_zero_copy(plan) && !nchildren)
		return;
	cc_add_task(plan, CC_MEMCPY, chunk, true);
	if (cc_zero_copy(plan)) {
		/* The parent has counted its store into this buffer. */
		cc_add_own(plan, cc_output(plan->rank));
	} else {
		cc_add_received(plan, cc_outbox(plan, plan->rank, chunk));
		cc_add_destination(plan, cc_output(plan->rank));
	}
	for (unsigned int i = 0; i < nchildren; i++)
		cc_add_destination(plan, cc_outbox(plan, children[i], chunk));
}

/* In this rank's own slot is a result: from the one rank last awaited, or else from its folder. */
unsigned int cc_crossing_peer(const struct cc_plan *plan, const struct cc_task *task,
			      struct cc_place place)
{
	if (place.rank != plan->rank)
		return place.rank;
	while (task > plan->tasks && task->kind != CC_NOTIFY_WAIT)
		task--;
	return task->nsrc == 1 ? plan->places[task->first].rank : place.index;
}

static bool opens_with_all(const struct cc_plan *plan)
{
	enum cc_task_kind next = CC_NOTIFY_RECORD;

	for (const struct cc_task *task = plan->tasks; task < plan->tasks + plan->ntasks; task++) {
		if (task->ndst)
			continue;
		if (task->kind != next || task->nsrc != plan->nranks - 1)
			return false;
		if (next == CC_NOTIFY_WAIT)
			return true;
		next = CC_NOTIFY_WAIT;
	}
	return false;
}

size_t cc_plan_bytes(const struct cc_plan *plan)
{
	return plan->ntasks * sizeof(*plan->tasks) + plan->nplaces * sizeof(*plan->places);
}

static int allocate(struct cc_plan *plan)
{
	plan->tasks = malloc(cc_plan_bytes(plan));
	if (!plan->tasks)
		return -ENOMEM;
	plan->places = (struct cc_place *)(plan->tasks + plan->ntasks);
	return 0;
}

int cc_plan_reserve(struct cc_plan *plan, unsigned int rank, unsigned int nranks)
{
	*plan = cc_largest_plan(nranks);
	plan->rank = rank;
	plan->nranks = nranks;
	return allocate(plan);
}

void cc_plan_rebuild(struct cc_plan *plan, const struct cc_algorithm *algorithm,
		     struct cc_shape shape)
{
	plan->algorithm = algorithm;
	plan->shape = shape;
	plan->ntasks = 0;
	plan->nplaces = 0;
	algorithm->build(plan);
	plan->opens_with_all = opens_with_all(plan);
}

int cc_plan_build(struct cc_plan *plan, const struct cc_algorithm *algorithm, unsigned int rank,
		  unsigned int nranks)
{
	int err;

	*plan = (struct cc_plan){ .algorithm = algorithm, .rank = rank, .nranks = nranks };
	algorithm->build(plan);
	err = allocate(plan);
	if (!err)
		cc_plan_rebuild(plan, algorithm, plan->shape);
	return err;
}

void cc_plan_free(struct cc_plan *plan)
{
	free(plan->tasks);
	plan->tasks = NULL;
}
