// SPDX-License-Identifier: MIT
/*
 * Direct, or one-shot: each receiver takes what it needs straight from every sender. That serves
 * every pattern, uneven ones too. In one group it is a single exchange. More ranks go in waves, to
 * peers at ever larger distances, so that they need no more slots.
 */
#include <stdlib.h>

#include "plan/algorithms/barrier.h"
#include "plan/algorithms/direct.h"
#include "plan/algorithms/sums.h"

/* Distances in a wave, each with a peer on either side. */
#define WAVE (CC_BANK_SLOTS / 2)

struct direct {
	struct cc_builder *builder;
	const struct cc_tree *tree;
	struct cc_shape shape;
	unsigned int position;
	struct cc_operand *terms; /* by position, if the pattern folds */
};

static bool flows(const struct direct *direct, unsigned int from, unsigned int to)
{
	return cc_flows(direct->shape, direct->tree->rank_at[from], direct->tree->rank_at[to]);
}

static struct cc_operand block_for(const struct direct *direct, unsigned int from, unsigned int to)
{
	unsigned int item = cc_has(direct->shape, CC_RECEIVES_EACH) ? from : 0;

	return cc_input(direct->tree->rank_at[from],
			cc_item(cc_has(direct->shape, CC_SENDS_EACH) ? to : item));
}

static struct cc_operand block_from(const struct direct *direct, unsigned int from)
{
	unsigned int item = cc_has(direct->shape, CC_SENDS_EACH) ? direct->position : 0;

	return cc_output(direct->builder, direct->builder->rank,
			 cc_item(cc_has(direct->shape, CC_RECEIVES_EACH) ? from : item));
}

static void read_in_place(struct direct *direct, unsigned int from)
{
	if (!flows(direct, from, direct->position))
		return;
	if (direct->terms)
		direct->terms[from] = block_for(direct, from, direct->position);
	else
		cc_add_copy(direct->builder, block_for(direct, from, direct->position),
			    block_from(direct, from));
}

static void meet(struct direct *direct, unsigned int other)
{
	struct cc_builder *builder = direct->builder;
	unsigned int peer = direct->tree->rank_at[other], own = direct->position;
	bool flat = cc_is_flat(builder->topology);
	struct cc_operand to = block_from(direct, other);

	if (cc_reaches(builder, peer, CC_READ_INPUTS)) {
		read_in_place(direct, other);
		return;
	}
	/* In one group, even ranks with nothing for each other exchange, to agree on the call. */
	if (flows(direct, own, other))
		cc_send(builder, peer, block_for(direct, own, other));
	else if (flat)
		cc_send(builder, peer, (struct cc_operand){});
	if (!flows(direct, other, own))
		return;
	if (direct->terms) {
		to = cc_unplaced(cc_item(to.item), 0);
		direct->terms[other] =
			cc_receive(builder, peer, flat ? to : cc_scratch(builder, to));
	} else {
		cc_receive(builder, peer, to);
	}
}

static void add_waves(struct direct *direct)
{
	unsigned int n = direct->tree->nranks, own = direct->position;

	for (unsigned int distance = 1; distance <= n / 2; distance++) {
		meet(direct, (own + distance) % n);
		if (2 * distance < n)
			meet(direct, (own + n - distance) % n);
		if (distance % WAVE == 0 || distance == n / 2)
			cc_exchange(direct->builder);
	}
}

static struct cc_operand find_term(unsigned int rank, const void *arg)
{
	const struct direct *direct = arg;

	return direct->terms[direct->tree->position[rank]];
}

void cc_build_direct(struct cc_builder *builder)
{
	const struct cc_topology *topology = builder->topology;
	const struct cc_tree *tree = &topology->tree;
	struct direct direct = { builder, tree, builder->request.shape,
				 .position = tree->position[builder->rank] };
	bool folds = cc_has(direct.shape, CC_FOLDS), one_host = topology->hosts.count == 1;
	struct cc_plan *plan = builder->plan;

	direct.terms = folds ? calloc(tree->nranks, sizeof(*direct.terms)) : NULL;
	if (folds && !direct.terms) {
		builder->failed = true;
		return;
	}
	plan->slot_units = topology->hosts.largest > 1 && !(one_host && builder->request.reach);
	/* A fold's sources wait in scratch memory, which is so kept to a few messages' worth. */
	if (!cc_is_flat(topology) && (plan->slot_units || !one_host))
		plan->network_units = folds ? div_round_up(tree->nranks, 4) : 1;
	if (!cc_is_flat(topology) && cc_has(direct.shape, CC_ROOT_SENDS | CC_ROOT_RECEIVES)) {
		cc_add_barrier(builder, tree->top);
		plan->first_repeated = plan->ntasks;
	}
	read_in_place(&direct, direct.position);
	if (cc_is_flat(topology)) {
		for (unsigned int step = 1; step < tree->nranks; step++)
			meet(&direct, (direct.position + step) % tree->nranks);
		cc_exchange(builder);
	} else {
		builder->bank = 1;
		add_waves(&direct);
	}
	if (folds && cc_uses(direct.shape, CC_OUT, builder->rank))
		cc_add_up_inputs(builder, cc_count_terms(direct.shape, builder->rank, tree->nranks),
				 find_term, &direct, block_from(&direct, direct.position));
	/* The caller may change its input as soon as the call returns. */
	if (builder->request.reach)
		cc_add_barrier(builder, tree->host_level);
	free(direct.terms);
}
