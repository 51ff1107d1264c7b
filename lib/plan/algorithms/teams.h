/* SPDX-License-Identifier: MIT */
/*
 * Who does what in a hierarchical plan. Each item has an owner in every group. The lowest levels
 * cut the items into parts, one for each child, and each part is cut again by the level above. So
 * the owners of some items in a group's children form a team, which shares them out.
 */
#ifndef CC_PLAN_ALGORITHMS_TEAMS_H
#define CC_PLAN_ALGORITHMS_TEAMS_H

#include "plan/plan.h"

struct cc_division {
	const struct cc_tree *tree;
	unsigned int nitems;
	int root; /* a position that should own what is not shared out, or -1 */
	bool by_terms; /* a heavy child owns all that its team has */
	uint8_t parts[CC_MAX_LEVELS + 1]; /* by level */
};

/* This rank's team for some items, at one level. */
struct cc_team {
	unsigned int level;
	unsigned int size;
	unsigned int own; /* this rank's index */
	unsigned int first_child; /* among the groups of the level below */
	unsigned int nparts;
	struct cc_range16 items;
	uint16_t ranks[CC_MAX_TEAM];
	struct cc_range16 shares[CC_MAX_TEAM]; /* what each will own in the group: whole parts */
};

/* The lowest @spread levels share out their work. Returns the number of parts in all. */
unsigned int cc_divide(struct cc_division *division, const struct cc_tree *tree,
		       unsigned int spread);
/* The rank that owns @item in a group. */
unsigned int cc_owner(const struct cc_division *division, unsigned int level, unsigned int group,
		      unsigned int item);
/* @rank owns @items in its group of the level below, and they are a whole part of that level. */
void cc_find_team(struct cc_team *team, const struct cc_division *division, unsigned int level,
		  unsigned int rank, struct cc_range16 items);
/* The most items in any rank's share at @level, or with @whole in any team's hands. */
unsigned int cc_largest_share(const struct cc_division *division, unsigned int level, bool whole);

static inline struct cc_range16 cc_nth_part(struct cc_range16 items, unsigned int nparts,
					    unsigned int nth)
{
	return (struct cc_range16){ items.first + cc_length(items) * nth / nparts,
				    items.first + cc_length(items) * (nth + 1) / nparts };
}

#endif
