// SPDX-License-Identifier: MIT
/*
 * Pairs at distances 1, 2, 4... exchange and fold: everything, in recursive doubling; or half of
 * what they still hold, after which the results retrace those steps. The largest exchanges are
 * between neighbours, who are the likeliest to share a group.
 */
#include "plan/wide_team.h"

/* Returns whether this rank acts for its seat. If not, it has all its tasks. */
static bool add_seating(struct cc_wide_plan *plan, struct cc_team *team, unsigned int nchunks)
{
	struct cc_piece results = cc_chunks(cc_in_output(0), team->chunk, nchunks);
	struct cc_piece received = cc_chunks(cc_in_scratch(0), team->chunk, nchunks);

	if (cc_sits_out(team)) {
		cc_wide_add_send(plan, cc_seat_mate(team),
				 cc_chunks(team->term, team->chunk, nchunks));
		cc_wide_end_step(plan);
		cc_wide_add_receive(plan, cc_seat_mate(team), results);
		cc_wide_end_step(plan);
		return false;
	}
	if (cc_shares_seat(team)) {
		cc_wide_add_receive(plan, cc_seat_mate(team), received);
		cc_wide_add_pair_fold(plan, team->term, received, results, false);
		team->term = results;
	}
	return true;
}

/* The step stays open, for other sends of the results. */
static void add_unseating(struct cc_wide_plan *plan, const struct cc_team *team,
			  unsigned int nchunks)
{
	if (cc_shares_seat(team))
		cc_wide_add_send(plan, cc_seat_mate(team),
				 cc_chunks(cc_in_output(0), team->chunk, nchunks));
}

void cc_team_add_doubling(struct cc_wide_plan *plan, struct cc_team team)
{
	unsigned int nseats = cc_count_seats(team.size), seat = cc_own_seat(&team);
	struct cc_piece results = cc_chunks(cc_in_output(0), team.chunk, 1);
	struct cc_piece received = cc_chunks(cc_in_scratch(0), team.chunk, 1);

	if (!add_seating(plan, &team, 1))
		return;
	for (unsigned int distance = 1; distance < nseats; distance *= 2) {
		unsigned int peer = cc_rank_in_seat(&team, seat ^ distance);
		bool upper = seat & distance;

		cc_wide_add_send(plan, peer, cc_chunks(team.term, team.chunk, 1));
		cc_wide_add_receive(plan, peer, received);
		/* In the same order on both, so that they get the same bits. */
		cc_wide_add_pair_fold(plan, upper ? received : team.term,
				      upper ? team.term : received, results,
				      2 * distance == nseats);
		team.term = results;
	}
	add_unseating(plan, &team, 1);
}

void cc_team_add_halving(struct cc_wide_plan *plan, struct cc_team team)
{
	unsigned int nseats = cc_count_seats(team.size), seat = cc_own_seat(&team);
	unsigned int kept = 0; /* the first of the chunks that this rank still folds */

	if (!add_seating(plan, &team, nseats))
		return;
	for (unsigned int distance = 1, half = nseats / 2; half; distance *= 2, half /= 2) {
		unsigned int peer = cc_rank_in_seat(&team, seat ^ distance);
		struct cc_piece received, folded;

		kept += seat & distance ? half : 0;
		received = cc_chunks(cc_in_scratch(0), team.chunk + kept, half);
		folded = cc_chunks(cc_in_output(0), team.chunk + kept, half);
		cc_wide_add_send(plan, peer,
				 cc_chunks(team.term, team.chunk + (kept ^ half), half));
		cc_wide_add_receive(plan, peer, received);
		cc_wide_add_pair_fold(plan, team.term, received, folded, half == 1);
		team.term = folded;
	}
	for (unsigned int distance = nseats / 2, half = 1; distance; distance /= 2, half *= 2) {
		unsigned int peer = cc_rank_in_seat(&team, seat ^ distance);

		cc_wide_add_send(plan, peer, cc_chunks(cc_in_output(0), team.chunk + kept, half));
		cc_wide_add_receive(plan, peer,
				    cc_chunks(cc_in_output(0), team.chunk + (kept ^ half), half));
		cc_wide_end_step(plan);
		kept &= ~half;
	}
	add_unseating(plan, &team, nseats);
}

void cc_wide_build_recursive_doubling(struct cc_wide_plan *plan)
{
	plan->scratch_chunks = 1;
	cc_team_add_doubling(plan, cc_team_of_all(plan));
}

void cc_wide_build_halving_doubling(struct cc_wide_plan *plan)
{
	plan->nchunks = cc_count_seats(plan->topology->nranks);
	plan->scratch_chunks = cc_halving_scratch(plan->topology->nranks);
	cc_team_add_halving(plan, cc_team_of_all(plan));
}
