// SPDX-License-Identifier: MIT
#include "plan/tree.h"

/* The line starts at the root's group, where the root changes places with the first rank. */
static unsigned int line_offset(const struct cc_tree *tree)
{
	return tree->topology->first[tree->topology->group[tree->root]];
}

static unsigned int swap_root(const struct cc_tree *tree, unsigned int rank)
{
	unsigned int first = tree->topology->members[line_offset(tree)];

	if (rank == first)
		return tree->root;
	return rank == tree->root ? first : rank;
}

unsigned int cc_tree_rank(const struct cc_tree *tree, unsigned int place)
{
	const struct cc_topology *topology = tree->topology;

	return swap_root(tree, topology->members[(place + line_offset(tree)) % topology->nranks]);
}

static unsigned int place_of(const struct cc_tree *tree, unsigned int position)
{
	return (position + tree->topology->nranks - line_offset(tree)) % tree->topology->nranks;
}

/* Where the @nth group of the line starts. */
static unsigned int group_place(const struct cc_tree *tree, unsigned int nth)
{
	const struct cc_topology *topology = tree->topology;

	if (nth == topology->ngroups)
		return topology->nranks;
	return place_of(tree,
			topology->first[(topology->group[tree->root] + nth) % topology->ngroups]);
}

static struct cc_stretch places_of(const struct cc_tree *tree, struct cc_stretch groups)
{
	return (struct cc_stretch){ group_place(tree, groups.start),
				    group_place(tree, groups.end) };
}

/* The @nth of @arity equal parts of what follows the top. It may be empty. */
static struct cc_stretch branch_of(struct cc_stretch whole, unsigned int nth, unsigned int arity)
{
	size_t below = whole.end - whole.start - 1;

	return (struct cc_stretch){ whole.start + 1 + div_round_up(below * nth, arity),
				    whole.start + 1 + div_round_up(below * (nth + 1), arity) };
}

/* Narrows @stretch to the subtree of @top. Returns the top above that, or else @top. */
static unsigned int descend(struct cc_stretch *stretch, unsigned int top, unsigned int arity)
{
	unsigned int parent = top;

	while (stretch->start != top) {
		unsigned int nth = 0;

		while (branch_of(*stretch, nth, arity).end <= top)
			nth++;
		parent = stretch->start;
		*stretch = branch_of(*stretch, nth, arity);
	}
	return parent;
}

static void add_branch(struct cc_tree *tree, struct cc_stretch branch)
{
	if (branch.start < branch.end)
		tree->branches[tree->nbranches++] = branch;
}

static struct cc_tree make(const struct cc_topology *topology, unsigned int root, unsigned int rank,
			   bool across)
{
	struct cc_tree tree = { .topology = topology, .root = root };
	unsigned int place = place_of(&tree, topology->position[swap_root(&tree, rank)]);
	unsigned int group = (topology->group[rank] + topology->ngroups - topology->group[root]) %
			     topology->ngroups;
	struct cc_stretch within = places_of(&tree, (struct cc_stretch){ group, group + 1 });
	unsigned int parent = descend(&within, place, CC_BRANCHES_WITHIN);

	tree.subtree = within;
	if (across && parent == place) {
		struct cc_stretch groups = { 0, topology->ngroups };

		parent = group_place(&tree, descend(&groups, group, CC_BRANCHES_ACROSS));
		tree.subtree = places_of(&tree, groups);
		for (unsigned int nth = 0; nth < CC_BRANCHES_ACROSS; nth++)
			add_branch(&tree,
				   places_of(&tree, branch_of(groups, nth, CC_BRANCHES_ACROSS)));
	}
	for (unsigned int nth = 0; nth < CC_BRANCHES_WITHIN; nth++)
		add_branch(&tree, branch_of(within, nth, CC_BRANCHES_WITHIN));
	tree.is_top = parent == place;
	tree.parent = cc_tree_rank(&tree, parent);
	return tree;
}

struct cc_tree cc_tree_of_all(const struct cc_topology *topology, unsigned int root,
			      unsigned int rank)
{
	return make(topology, root, rank, true);
}

struct cc_tree cc_tree_of_group(const struct cc_topology *topology, unsigned int rank)
{
	return make(topology, 0, rank, false);
}
