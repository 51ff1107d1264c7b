// SPDX-License-Identifier: MIT
/* An algorithm can run with no arrays, to count what it adds. */
#include <errno.h>
#include <stdlib.h>

#include "plan/wide_builder.h"
#include "plan/wide_model.h"

void cc_wide_add_source(struct cc_wide_plan *plan, struct cc_piece from)
{
	if (plan->tasks)
		plan->places[plan->nplaces] = from.place;
	plan->nplaces++;
}

/* @last is its last place, or its only one. */
static void add_task(struct cc_wide_plan *plan, struct cc_wide_task task, struct cc_piece last)
{
	task.chunk = last.chunk;
	task.nchunks = last.nchunks;
	task.first = plan->nplaces - task.nsrc;
	if (last.nchunks)
		cc_wide_add_source(plan, last);
	if (plan->tasks)
		plan->tasks[plan->ntasks] = task;
	else if (plan->tally)
		cc_wide_tally_task(plan, &task);
	plan->ntasks++;
}

static void add_transfer(struct cc_wide_plan *plan, enum cc_wide_kind kind, unsigned int peer,
			 struct cc_piece piece)
{
	/* Only a fold makes results that differ from inputs. */
	bool raw = piece.raw && plan->algorithm->common.ordered && cc_has(plan->shape, CC_FOLDS);

	add_task(plan, (struct cc_wide_task){ .kind = kind, .raw = raw, .peer = peer }, piece);
}

void cc_wide_add_send(struct cc_wide_plan *plan, unsigned int peer, struct cc_piece from)
{
	add_transfer(plan, CC_WIDE_SEND, peer, from);
}

void cc_wide_add_receive(struct cc_wide_plan *plan, unsigned int peer, struct cc_piece to)
{
	add_transfer(plan, CC_WIDE_RECEIVE, peer, to);
}

void cc_wide_end_step(struct cc_wide_plan *plan)
{
	if (plan->tasks && plan->ntasks)
		plan->tasks[plan->ntasks - 1].ends_step = true;
	else if (plan->tally)
		cc_wide_tally_step(plan->tally);
}

static void add_local(struct cc_wide_plan *plan, struct cc_wide_task task, struct cc_piece to)
{
	cc_wide_end_step(plan);
	add_task(plan, task, to);
	cc_wide_end_step(plan);
}

void cc_wide_add_copy(struct cc_wide_plan *plan, struct cc_piece from, struct cc_piece to)
{
	cc_wide_add_source(plan, from);
	add_local(plan, (struct cc_wide_task){ .kind = CC_WIDE_COPY, .nsrc = 1 }, to);
}

void cc_wide_add_fold(struct cc_wide_plan *plan, unsigned int nsrc, struct cc_piece to, bool final)
{
	struct cc_wide_task task = { .kind = CC_WIDE_FOLD, .final = final, .nsrc = nsrc };

	task.raw = plan->algorithm->common.ordered;
	add_local(plan, task, to);
}

void cc_wide_add_pair_fold(struct cc_wide_plan *plan, struct cc_piece left, struct cc_piece right,
			   struct cc_piece to, bool final)
{
	cc_wide_add_source(plan, left);
	cc_wide_add_source(plan, right);
	cc_wide_add_fold(plan, 2, to, final);
}

void cc_wide_add_ordered_fold(struct cc_wide_plan *plan, struct cc_piece to)
{
	unsigned int nterms = cc_count_terms(plan->shape, plan->rank, plan->topology->nranks);

	for (unsigned int rank = 0; rank < nterms; rank++)
		cc_wide_add_source(plan, cc_collected(plan, rank));
	cc_wide_add_fold(plan, nterms, to, true);
}

void cc_wide_build(struct cc_wide_plan *plan, enum cc_wide_algorithm_id id, struct cc_shape shape)
{
	plan->algorithm = &cc_wide_algorithms[id];
	plan->shape = shape;
	plan->nchunks = 1;
	plan->scratch_chunks = 0;
	plan->relays = 0;
	plan->ntasks = 0;
	plan->nplaces = 0;
	if (plan->topology->nranks == 1)
		cc_wide_build_direct(plan);
	else
		plan->algorithm->build(plan);
	cc_wide_end_step(plan);
}

int cc_wide_allocate(struct cc_wide_plan *plan)
{
	size_t bytes = plan->ntasks * sizeof(*plan->tasks) + plan->nplaces * sizeof(*plan->places);

	plan->tasks = malloc(bytes ?: 1);
	if (!plan->tasks)
		return -ENOMEM;
	plan->places = (struct cc_wide_place *)(plan->tasks + plan->ntasks);
	plan->reserved_bytes = bytes;
	return 0;
}

/* Under another root a rank relays at most a block for each rank, and signals its neighbours. */
int cc_wide_reserve(struct cc_wide_plan *plan, const struct cc_topology *topology,
		    unsigned int rank)
{
	size_t ntasks = 3 * (size_t)topology->nranks, nplaces = ntasks;

	*plan = (struct cc_wide_plan){ .topology = topology, .rank = rank };
	for (int id = 0; id < CC_WIDE_ALGORITHMS; id++) {
		for (int pattern = 0; pattern < CC_PATTERNS; pattern++) {
			if (!cc_wide_serves(id, pattern))
				continue;
			cc_wide_build(plan, id, (struct cc_shape){ pattern, rank });
			ntasks = max_size(ntasks, plan->ntasks);
			nplaces = max_size(nplaces, plan->nplaces);
		}
	}
	*plan = (struct cc_wide_plan){
		.topology = topology, .rank = rank, .ntasks = ntasks, .nplaces = nplaces
	};
	return cc_wide_allocate(plan);
}

void cc_wide_free(struct cc_wide_plan *plan)
{
	free(plan->tasks);
	plan->tasks = NULL;
	plan->places = NULL;
	plan->reserved_bytes = 0;
}

size_t cc_wide_plan_bytes(const struct cc_wide_plan *plan)
{
	return plan->reserved_bytes;
}
