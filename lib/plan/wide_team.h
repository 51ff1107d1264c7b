/* SPDX-License-Identifier: MIT */
/* AllReduce among a team: all the ranks, or one from each group. */
#ifndef CC_PLAN_WIDE_TEAM_H
#define CC_PLAN_WIDE_TEAM_H

#include "plan/wide_builder.h"

struct cc_team {
	const uint16_t *members;
	const uint16_t *places; /* of the team in @members; NULL if it is all of them */
	unsigned int size;
	unsigned int index; /* this rank's */
	unsigned int chunk; /* the first of those that it folds */
	struct cc_piece term; /* this rank's input, or its output if it has folded others' in */
};

/* Neighbours in it share a group where they can. */
static inline struct cc_team cc_team_of_all(const struct cc_wide_plan *plan)
{
	return (struct cc_team){ .members = plan->topology->members,
				 .size = plan->topology->nranks,
				 .index = plan->topology->position[plan->rank],
				 .term = cc_in_input(0) };
}

/* The @rail-th rank of every group. */
static inline struct cc_team cc_team_of_rail(const struct cc_wide_plan *plan, unsigned int rail)
{
	return (struct cc_team){ .members = plan->topology->members + rail,
				 .places = plan->topology->first,
				 .size = plan->topology->ngroups,
				 .index = plan->topology->group[plan->rank],
				 .term = cc_in_input(0) };
}

static inline unsigned int cc_team_rank(const struct cc_team *team, unsigned int index)
{
	return team->members[team->places ? team->places[index] : index];
}

/*
 * Doubling needs a power of two of seats. The first few hold two neighbours each, of whom the first
 * acts for both.
 */
static inline unsigned int cc_count_seats(unsigned int size)
{
	return rounddown_pow_of_two(size);
}

static inline unsigned int cc_first_in_seat(const struct cc_team *team, unsigned int seat)
{
	return seat + min_size(seat, team->size - cc_count_seats(team->size));
}

static inline bool cc_shares_seat(const struct cc_team *team)
{
	return team->index < 2 * (team->size - cc_count_seats(team->size));
}

static inline bool cc_sits_out(const struct cc_team *team)
{
	return cc_shares_seat(team) && team->index % 2;
}

static inline unsigned int cc_own_seat(const struct cc_team *team)
{
	if (cc_shares_seat(team))
		return team->index / 2;
	return team->index - (team->size - cc_count_seats(team->size));
}

static inline unsigned int cc_seat_mate(const struct cc_team *team)
{
	return cc_team_rank(team, team->index ^ 1);
}

static inline unsigned int cc_rank_in_seat(const struct cc_team *team, unsigned int seat)
{
	return cc_team_rank(team, cc_first_in_seat(team, seat));
}

/* These leave the results in the output. They take one chunk, one a seat, and one a rank. */
void cc_team_add_doubling(struct cc_wide_plan *plan, struct cc_team team);
void cc_team_add_halving(struct cc_wide_plan *plan, struct cc_team team);
void cc_team_add_ring(struct cc_wide_plan *plan, struct cc_team team);

static inline unsigned int cc_halving_scratch(unsigned int size)
{
	return size == cc_count_seats(size) ? size / 2 : cc_count_seats(size);
}

#endif
