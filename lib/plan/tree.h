/* SPDX-License-Identifier: MIT */
/*
 * A tree of all ranks, which enters each group once. The ranks stand in a line, group by group and
 * with the root first, and every subtree is a stretch of that line with its top first.
 */
#ifndef CC_PLAN_TREE_H
#define CC_PLAN_TREE_H

#include "plan/wide.h"

/* Each branch across takes the whole of a group's link, so there are fewer of those. */
#define CC_BRANCHES_ACROSS 2
#define CC_BRANCHES_WITHIN 4
#define CC_MAX_BRANCHES (CC_BRANCHES_ACROSS + CC_BRANCHES_WITHIN)

struct cc_stretch {
	unsigned int start;
	unsigned int end;
};

/* As one rank sees it. */
struct cc_tree {
	const struct cc_topology *topology;
	unsigned int root;
	bool is_top;
	unsigned int parent; /* a rank, unless this one is the top */
	struct cc_stretch subtree;
	unsigned int nbranches;
	struct cc_stretch branches[CC_MAX_BRANCHES]; /* those to other groups first */
};

struct cc_tree cc_tree_of_all(const struct cc_topology *topology, unsigned int root,
			      unsigned int rank);
/* Only @rank's group, under its first rank. The line is the topology's members. */
struct cc_tree cc_tree_of_group(const struct cc_topology *topology, unsigned int rank);
unsigned int cc_tree_rank(const struct cc_tree *tree, unsigned int place);

static inline unsigned int cc_tree_child(const struct cc_tree *tree, unsigned int branch)
{
	return cc_tree_rank(tree, tree->branches[branch].start);
}

/* How many hops between groups the deepest is from the root. */
static inline unsigned int cc_tree_depth(const struct cc_topology *topology)
{
	return 31 - __builtin_clz(topology->ngroups);
}

#endif
