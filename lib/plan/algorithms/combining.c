// SPDX-License-Identifier: MIT
/*
 * A combining tree, for one host. Each rank leaves its input in its cell. The last rank to arrive
 * in a group adds up the children's cells into the group's, and goes on to the level above. All
 * then read the result from the top cell. No rank waits for a leader, so each waits only once.
 */
#include "plan/algorithms/combining.h"
#include "plan/algorithms/sums.h"

/* A group with one child shares that child's cell. */
static struct cc_sums cell_of(const struct cc_builder *builder, unsigned int level,
			      unsigned int group)
{
	const struct cc_tree *tree = &builder->topology->tree;
	struct cc_sums sums = cc_sums_of(builder, tree, level, group, cc_item(0));

	for (; level && level < tree->top && cc_length(cc_children(tree, level, group)) == 1;
	     level--)
		group = cc_children(tree, level, group).first;
	/* The first rank of its second child names no other group, and the first of all is free. */
	if (level && level < tree->top)
		group = cc_positions(tree, level - 1, cc_children(tree, level, group).first + 1)
				.first;
	sums.data.space = CC_CELL;
	sums.data.slot = !!level;
	sums.data.peer = tree->rank_at[group];
	return sums;
}

static void add_group(struct cc_builder *builder, unsigned int level, bool folds)
{
	const struct cc_tree *tree = &builder->topology->tree;
	unsigned int position = tree->position[builder->rank];
	unsigned int group = cc_tree_find(tree, level, position);
	struct cc_range16 team = cc_children(tree, level, group);
	struct cc_sums children[CC_MAX_TEAM], sums = cell_of(builder, level, group);
	struct cc_operand cells[CC_MAX_TEAM], parent = sums.data;

	if (cc_length(team) == 1 && level < tree->top)
		return;
	for (unsigned int i = 0; i < cc_length(team); i++) {
		children[i] = cell_of(builder, level - 1, team.first + i);
		cells[i] = children[i].data;
	}
	parent.term = cc_tree_find(tree, level - 1, position) - team.first;
	cc_add_group_task(builder, CC_GROUP_ARRIVE, cells, cc_length(team), parent);
	if (folds)
		cc_add_sums(builder, children, cc_length(team), &sums);
}

static void build(struct cc_builder *builder, bool moves)
{
	const struct cc_tree *tree = &builder->topology->tree;
	struct cc_shape shape = builder->request.shape;
	unsigned int me = builder->rank;
	bool folds = moves && cc_has(shape, CC_FOLDS), sends = moves && cc_uses(shape, CC_IN, me);
	struct cc_operand input = cc_input(me, cc_item(0));
	struct cc_operand result = cell_of(builder, tree->top, 0).data;

	builder->plan->slot_units = moves << result.width;
	for (unsigned int level = 0; folds && level < tree->top; level++)
		builder->plan->slot_units = max_size(builder->plan->slot_units,
						     cc_most_sum_units(builder, tree, level));
	if (sends)
		cc_add_copy(builder, input, cell_of(builder, 0, tree->position[me]).data);
	for (unsigned int level = 1; level <= tree->top; level++)
		add_group(builder, level, folds);
	/* The root may refill its own cell while others still read the result. */
	if (moves && !folds)
		cc_add_copy(builder, cell_of(builder, 0, tree->position[shape.root]).data, result);
	cc_add_group_task(builder, CC_GROUP_RELEASE, NULL, 0, result);
	cc_add_group_task(builder, CC_GROUP_WAIT, NULL, 0, result);
	if (moves && cc_uses(shape, CC_OUT, me))
		cc_add_copy(builder, sends && !folds ? input : result,
			    cc_output(builder, me, cc_item(0)));
}

void cc_build_combining(struct cc_builder *builder)
{
	build(builder, true);
}

void cc_build_combining_barrier(struct cc_builder *builder)
{
	build(builder, false);
}
