// SPDX-License-Identifier: MIT
/*
 * Hierarchical AllReduce. A slice is cut into rails, and the k-th rank of each group owns the k-th.
 * It folds its group's inputs for that rail, reduces across groups with the rail's other owners,
 * and hands the results round its group. So each byte leaves a group as if that had one rank.
 */
#include "plan/wide_team.h"

struct layout {
	unsigned int nrails; /* no more than the smallest group has ranks */
	unsigned int width; /* chunks in a rail */
	unsigned int fan_in; /* inputs that an owner receives in a step */
	unsigned int scratch_across;
	void (*add_across)(struct cc_wide_plan *plan, struct cc_team team);
};

static struct cc_team own_group(const struct cc_wide_plan *plan)
{
	const struct cc_topology *topology = plan->topology;
	unsigned int group = topology->group[plan->rank];

	return (struct cc_team){ .members = topology->members + topology->first[group],
				 .size = cc_group_size(topology, group),
				 .index = topology->position[plan->rank] - topology->first[group] };
}

static struct cc_piece rail_of(const struct layout *layout, struct cc_piece buffer,
			       unsigned int rail)
{
	return cc_chunks(buffer, rail * layout->width, layout->width);
}

/* Takes in the ranks that are from @near to before @far places behind each owner. */
static void add_fold_within(struct cc_wide_plan *plan, const struct layout *layout,
			    const struct cc_team *group, unsigned int near, unsigned int far)
{
	for (unsigned int distance = near; distance < far; distance++) {
		unsigned int to = (group->index + distance) % group->size;

		if (to < layout->nrails)
			cc_wide_add_send(plan, cc_team_rank(group, to),
					 rail_of(layout, cc_in_input(0), to));
	}
	if (group->index >= layout->nrails)
		return;
	for (unsigned int distance = near; distance < far; distance++) {
		unsigned int from = (group->index + group->size - distance) % group->size;
		struct cc_piece scratch = cc_in_scratch((distance - near) * layout->width);

		cc_wide_add_receive(plan, cc_team_rank(group, from),
				    rail_of(layout, scratch, group->index));
	}
	cc_wide_add_source(plan, near == 1 ? cc_in_input(0) : cc_in_output(0));
	for (unsigned int i = 0; i < far - near; i++)
		cc_wide_add_source(plan, cc_in_scratch(i * layout->width));
	cc_wide_add_fold(plan, 1 + far - near, rail_of(layout, cc_in_output(0), group->index),
			 far == plan->topology->nranks);
}

static void add_handing_round(struct cc_wide_plan *plan, const struct layout *layout,
			      const struct cc_team *group)
{
	for (unsigned int distance = 1; distance < group->size; distance++) {
		unsigned int to = (group->index + distance) % group->size;

		if (group->index < layout->nrails)
			cc_wide_add_send(plan, cc_team_rank(group, to),
					 rail_of(layout, cc_in_output(0), group->index));
	}
	for (unsigned int distance = 1; distance < group->size; distance++) {
		unsigned int from = (group->index + group->size - distance) % group->size;

		if (from < layout->nrails)
			cc_wide_add_receive(plan, cc_team_rank(group, from),
					    rail_of(layout, cc_in_output(0), from));
	}
}

static void build(struct cc_wide_plan *plan, struct layout layout)
{
	const struct cc_topology *topology = plan->topology;
	unsigned int most_peers = cc_group_size(topology, cc_largest_group(topology)) - 1;
	struct cc_team group = own_group(plan);

	plan->nchunks = layout.nrails * layout.width;
	plan->scratch_chunks =
		max_size(min_size(layout.fan_in, most_peers) * layout.width, layout.scratch_across);
	for (unsigned int near = 1; near < group.size; near += layout.fan_in)
		add_fold_within(plan, &layout, &group, near,
				min_size(near + layout.fan_in, group.size));
	cc_wide_end_step(plan);
	if (group.index < layout.nrails) {
		struct cc_team rail = cc_team_of_rail(plan, group.index);

		rail.chunk = group.index * layout.width;
		if (group.size > 1)
			rail.term = cc_in_output(0);
		layout.add_across(plan, rail);
	}
	add_handing_round(plan, &layout, &group);
}

/* For small calls: one owner, and few steps. */
void cc_wide_build_hierarchical_doubling(struct cc_wide_plan *plan)
{
	struct layout layout = { .nrails = 1,
				 .width = 1,
				 .fan_in = CC_WIDE_MAX_RANKS,
				 .scratch_across = 1,
				 .add_across = cc_team_add_doubling };

	build(plan, layout);
}

/* For large ones all share the work, and take an input at a time so that scratch holds more. */
static unsigned int most_rails(const struct cc_topology *topology)
{
	return cc_group_size(topology, cc_smallest_group(topology));
}

void cc_wide_build_hierarchical_halving(struct cc_wide_plan *plan)
{
	struct layout layout = { .nrails = most_rails(plan->topology),
				 .width = cc_count_seats(plan->topology->ngroups),
				 .fan_in = 1,
				 .scratch_across = cc_halving_scratch(plan->topology->ngroups),
				 .add_across = cc_team_add_halving };

	build(plan, layout);
}

void cc_wide_build_hierarchical_ring(struct cc_wide_plan *plan)
{
	struct layout layout = { .nrails = most_rails(plan->topology),
				 .width = plan->topology->ngroups,
				 .fan_in = 1,
				 .scratch_across = 1,
				 .add_across = cc_team_add_ring };

	build(plan, layout);
}
