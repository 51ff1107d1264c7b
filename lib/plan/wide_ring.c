// SPDX-License-Identifier: MIT
/* Ring: the fewest bytes and only two peers, in a step for each rank. */
#include "plan/wide_team.h"

static unsigned int index_behind(const struct cc_team *team, unsigned int distance)
{
	return (team->index + team->size - distance) % team->size;
}

static unsigned int rank_behind(const struct cc_team *team, unsigned int distance)
{
	return cc_team_rank(team, index_behind(team, distance));
}

static struct cc_piece chunk_behind(const struct cc_team *team, struct cc_piece buffer,
				    unsigned int distance)
{
	return cc_chunks(buffer, team->chunk + index_behind(team, distance), 1);
}

static void add_shift(struct cc_wide_plan *plan, const struct cc_team *team, struct cc_piece from,
		      struct cc_piece to)
{
	cc_wide_add_send(plan, rank_behind(team, team->size - 1), from);
	cc_wide_add_receive(plan, rank_behind(team, 1), to);
	cc_wide_end_step(plan);
}

void cc_team_add_ring(struct cc_wide_plan *plan, struct cc_team team)
{
	struct cc_piece passed = chunk_behind(&team, team.term, 1);

	for (unsigned int distance = 2; distance <= team.size; distance++) {
		struct cc_piece received = chunk_behind(&team, cc_in_scratch(0), distance);

		add_shift(plan, &team, passed, received);
		passed = chunk_behind(&team, cc_in_output(0), distance);
		cc_wide_add_pair_fold(plan, received, team.term, passed, distance == team.size);
	}
	for (unsigned int distance = 1; distance < team.size; distance++)
		add_shift(plan, &team, chunk_behind(&team, cc_in_output(0), distance - 1),
			  chunk_behind(&team, cc_in_output(0), distance));
}

static void add_reduce_scatter(struct cc_wide_plan *plan, const struct cc_team *team)
{
	struct cc_piece passed = cc_in_input(rank_behind(team, 1));

	for (unsigned int distance = 2; distance <= team->size; distance++) {
		bool final = distance == team->size;

		add_shift(plan, team, passed, cc_in_scratch(0));
		passed = final ? cc_in_output(0) : cc_in_scratch(1);
		cc_wide_add_pair_fold(plan, cc_in_scratch(0),
				      cc_in_input(rank_behind(team, distance)), passed, final);
	}
}

static void add_allgather(struct cc_wide_plan *plan, const struct cc_team *team)
{
	cc_wide_add_copy(plan, cc_in_input(0), cc_in_output(plan->rank));
	for (unsigned int distance = 1; distance < team->size; distance++)
		add_shift(plan, team, cc_in_output(rank_behind(team, distance - 1)),
			  cc_in_output(rank_behind(team, distance)));
}

void cc_wide_build_ring(struct cc_wide_plan *plan)
{
	struct cc_team team = cc_team_of_all(plan);

	if (plan->shape.pattern == CC_PATTERN_ALLGATHER) {
		add_allgather(plan, &team);
	} else if (plan->shape.pattern == CC_PATTERN_REDUCE_SCATTER) {
		plan->scratch_chunks = 2;
		add_reduce_scatter(plan, &team);
	} else {
		plan->nchunks = team.size;
		plan->scratch_chunks = 1;
		cc_team_add_ring(plan, team);
	}
}
