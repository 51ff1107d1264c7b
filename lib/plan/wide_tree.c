// SPDX-License-Identifier: MIT
/*
 * Trees, for the patterns with a root. Data flows one way, and empty messages the other, so that
 * the root hears from all ranks and all then hear from the root.
 */
#include "plan/tree.h"
#include "plan/wide_builder.h"

typedef void (*add_fn)(struct cc_wide_plan *plan, unsigned int peer, struct cc_piece piece);

/* Where this rank holds the block that goes between the root and @owner. */
static struct cc_piece block_of(const struct cc_wide_plan *plan, unsigned int owner)
{
	bool is_root = plan->rank == plan->shape.root;

	if (is_root && plan->shape.pattern == CC_PATTERN_GATHER)
		return cc_in_output(owner);
	if (is_root && plan->shape.pattern == CC_PATTERN_SCATTER)
		return cc_in_input(owner);
	if (owner == plan->rank && plan->shape.pattern == CC_PATTERN_SCATTER)
		return cc_in_output(0);
	return cc_collected(plan, owner);
}

/* What passes along the edge above @subtree, on the way @up or down. */
static void add_edge(struct cc_wide_plan *plan, const struct cc_tree *tree, add_fn add,
		     unsigned int peer, struct cc_stretch subtree, bool up)
{
	if (up != cc_has(plan->shape, CC_ROOT_RECEIVES))
		add(plan, peer, cc_no_data());
	else if (plan->shape.pattern == CC_PATTERN_BROADCAST)
		add(plan, peer, tree->is_top ? cc_in_input(0) : cc_in_output(0));
	else
		for (unsigned int place = subtree.start; place < subtree.end; place++)
			add(plan, peer, block_of(plan, cc_tree_rank(tree, place)));
}

static void add_branches(struct cc_wide_plan *plan, const struct cc_tree *tree, bool up)
{
	for (unsigned int i = 0; i < tree->nbranches; i++)
		add_edge(plan, tree, up ? cc_wide_add_receive : cc_wide_add_send,
			 cc_tree_child(tree, i), tree->branches[i], up);
	cc_wide_end_step(plan);
}

/* Blocks pass through unchanged, so only the root folds. */
void cc_wide_build_tree(struct cc_wide_plan *plan)
{
	struct cc_tree tree = cc_tree_of_all(plan->topology, plan->shape.root, plan->rank);

	plan->relays = cc_tree_depth(plan->topology) ?: 1;
	if (plan->shape.pattern != CC_PATTERN_BROADCAST)
		plan->scratch_chunks = plan->topology->nranks - 1;
	add_branches(plan, &tree, true);
	if (!tree.is_top) {
		add_edge(plan, &tree, cc_wide_add_send, tree.parent, tree.subtree, true);
		add_edge(plan, &tree, cc_wide_add_receive, tree.parent, tree.subtree, false);
		cc_wide_end_step(plan);
	}
	add_branches(plan, &tree, false);
	if (!tree.is_top)
		return;
	if (cc_has(plan->shape, CC_FOLDS))
		cc_wide_add_ordered_fold(plan, cc_in_output(0));
	else
		cc_wide_add_copy(plan, cc_in_input(cc_block_for(plan->shape, CC_IN, plan->rank)),
				 cc_in_output(cc_block_for(plan->shape, CC_OUT, plan->rank)));
}

/* A Reduce in which every rank folds its branches' sums, and passes on one block. */
void cc_wide_build_folding_tree(struct cc_wide_plan *plan)
{
	struct cc_tree tree = cc_tree_of_all(plan->topology, plan->shape.root, plan->rank);
	struct cc_piece sum = cc_in_input(0);

	plan->relays = cc_tree_depth(plan->topology) ?: 1;
	plan->scratch_chunks = min_size(plan->topology->nranks - 1, CC_MAX_BRANCHES);
	for (unsigned int i = 0; i < tree.nbranches; i++)
		cc_wide_add_receive(plan, cc_tree_child(&tree, i), cc_in_scratch(i));
	if (tree.nbranches) {
		sum = tree.is_top ? cc_in_output(0) : cc_in_scratch(0);
		cc_wide_add_source(plan, cc_in_input(0));
		for (unsigned int i = 0; i < tree.nbranches; i++)
			cc_wide_add_source(plan, cc_in_scratch(i));
		cc_wide_add_fold(plan, 1 + tree.nbranches, sum, tree.is_top);
	}
	if (!tree.is_top) {
		cc_wide_add_send(plan, tree.parent, sum);
		cc_wide_add_receive(plan, tree.parent, cc_no_data());
		cc_wide_end_step(plan);
	}
	add_branches(plan, &tree, false);
}
