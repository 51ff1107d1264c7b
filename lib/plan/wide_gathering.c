// SPDX-License-Identifier: MIT
/*
 * For small allgathers, and small AllReduces that must be ordered. Each group's first rank collects
 * its group's inputs, and then by recursive doubling all others. It folds them, if the pattern
 * does, and hands back the outcome. No other rank has a peer outside its group.
 */
#include "plan/tree.h"
#include "plan/wide_team.h"

typedef void (*add_fn)(struct cc_wide_plan *plan, unsigned int peer, struct cc_piece piece);

/* The inputs of a stretch of the topology's members. */
static void add_inputs(struct cc_wide_plan *plan, add_fn add, unsigned int peer,
		       struct cc_stretch stretch)
{
	for (unsigned int place = stretch.start; place < stretch.end; place++) {
		unsigned int owner = plan->topology->members[place];

		add(plan, peer,
		    cc_has(plan->shape, CC_FOLDS) ? cc_collected(plan, owner) :
						    cc_in_output(owner));
	}
}

/* What is still missing where the inputs of @known came from. */
static void add_outcome(struct cc_wide_plan *plan, add_fn add, unsigned int peer,
			struct cc_stretch known)
{
	if (cc_has(plan->shape, CC_FOLDS)) {
		add(plan, peer, cc_in_output(0));
		return;
	}
	add_inputs(plan, add, peer, (struct cc_stretch){ 0, known.start });
	add_inputs(plan, add, peer, (struct cc_stretch){ known.end, plan->topology->nranks });
}

static void add_asking(struct cc_wide_plan *plan, unsigned int peer, struct cc_stretch known)
{
	add_inputs(plan, cc_wide_add_send, peer, known);
	cc_wide_end_step(plan);
	add_outcome(plan, cc_wide_add_receive, peer, known);
	cc_wide_end_step(plan);
}

/* The members of the groups in the aligned run of @nseats that includes @seat. */
static struct cc_stretch members_of(const struct cc_team *leaders, unsigned int seat,
				    unsigned int nseats)
{
	seat &= ~(nseats - 1);
	return (struct cc_stretch){ leaders->places[cc_first_in_seat(leaders, seat)],
				    leaders->places[cc_first_in_seat(leaders, seat + nseats)] };
}

static void add_across(struct cc_wide_plan *plan, const struct cc_team *leaders,
		       struct cc_stretch group)
{
	unsigned int seat = cc_own_seat(leaders);
	struct cc_stretch mates = { group.end, members_of(leaders, seat, 1).end };

	if (cc_shares_seat(leaders))
		add_inputs(plan, cc_wide_add_receive, cc_seat_mate(leaders), mates);
	cc_wide_end_step(plan);
	for (unsigned int distance = 1; distance < cc_count_seats(leaders->size); distance *= 2) {
		unsigned int peer = cc_rank_in_seat(leaders, seat ^ distance);

		add_inputs(plan, cc_wide_add_send, peer, members_of(leaders, seat, distance));
		add_inputs(plan, cc_wide_add_receive, peer,
			   members_of(leaders, seat ^ distance, distance));
		cc_wide_end_step(plan);
	}
	if (cc_has(plan->shape, CC_FOLDS))
		cc_wide_add_ordered_fold(plan, cc_in_output(0));
	if (cc_shares_seat(leaders))
		add_outcome(plan, cc_wide_add_send, cc_seat_mate(leaders), mates);
}

void cc_wide_build_hierarchical_gathering(struct cc_wide_plan *plan)
{
	struct cc_tree tree = cc_tree_of_group(plan->topology, plan->rank);
	struct cc_team leaders = cc_team_of_rail(plan, 0);

	if (cc_has(plan->shape, CC_FOLDS))
		plan->scratch_chunks = plan->topology->nranks - 1;
	else
		cc_wide_add_copy(plan, cc_in_input(0), cc_in_output(plan->rank));
	for (unsigned int i = 0; i < tree.nbranches; i++)
		add_inputs(plan, cc_wide_add_receive, cc_tree_child(&tree, i), tree.branches[i]);
	cc_wide_end_step(plan);
	if (!tree.is_top)
		add_asking(plan, tree.parent, tree.subtree);
	else if (cc_sits_out(&leaders))
		add_asking(plan, cc_seat_mate(&leaders), tree.subtree);
	else
		add_across(plan, &leaders, tree.subtree);
	for (unsigned int i = 0; i < tree.nbranches; i++)
		add_outcome(plan, cc_wide_add_send, cc_tree_child(&tree, i), tree.branches[i]);
}
