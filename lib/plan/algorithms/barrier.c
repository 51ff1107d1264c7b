// SPDX-License-Identifier: MIT
/*
 * Barrier: each group's first rank waits for its children, and then reports to its parent. The
 * children of the highest group all tell each other, and the answer goes back down.
 */
#include "plan/algorithms/barrier.h"
#include "plan/algorithms/combining.h"

static unsigned int leader(const struct cc_tree *tree, unsigned int level, unsigned int group)
{
	return tree->rank_at[cc_positions(tree, level, group).first];
}

static void add_step(struct cc_builder *builder, unsigned int level, bool sends, bool receives)
{
	const struct cc_tree *tree = &builder->topology->tree;
	unsigned int position = tree->position[builder->rank];
	struct cc_range16 team = cc_children(tree, level, cc_tree_find(tree, level, position));
	unsigned int own = cc_tree_find(tree, level - 1, position) - team.first;

	for (unsigned int step = 1; step < cc_length(team); step++) {
		unsigned int child = (own + step) % cc_length(team);
		unsigned int peer = leader(tree, level - 1, team.first + child);

		if (own && child && sends != receives)
			continue;
		if (sends)
			cc_send(builder, peer, (struct cc_operand){});
		if (receives)
			cc_receive(builder, peer, (struct cc_operand){});
	}
	cc_exchange(builder);
}

void cc_add_barrier(struct cc_builder *builder, unsigned int top)
{
	const struct cc_tree *tree = &builder->topology->tree;
	unsigned int position = tree->position[builder->rank], level = 1;

	if (!top)
		return;
	builder->defers = true;
	builder->bank = 0;
	while (level < top &&
	       leader(tree, level, cc_tree_find(tree, level, position)) == builder->rank)
		add_step(builder, level++, false, true);
	add_step(builder, level, true, level == top);
	if (level < top)
		add_step(builder, level, false, true);
	while (--level)
		add_step(builder, level, true, false);
	builder->defers = false;
}

void cc_build_barrier(struct cc_builder *builder)
{
	if (cc_has_cells(builder->topology))
		cc_build_combining_barrier(builder);
	else
		cc_add_barrier(builder, builder->topology->tree.top);
}
