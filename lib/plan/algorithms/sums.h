/* SPDX-License-Identifier: MIT */
/*
 * What a group hands on towards a sum: one partial sum for each whole subtree that it holds, and
 * otherwise raw inputs. These terms lie one after another, each with the same items.
 */
#ifndef CC_PLAN_ALGORITHMS_SUMS_H
#define CC_PLAN_ALGORITHMS_SUMS_H

#include "plan/builder.h"

struct cc_sums {
	const struct cc_tree *tree;
	unsigned int level;
	unsigned int group;
	struct cc_operand data; /* as a message: the last term, with the others as its lead */
};

/* A group's terms for @items, which are in no place yet. */
struct cc_sums cc_sums_of(const struct cc_builder *builder, const struct cc_tree *tree,
			  unsigned int level, unsigned int group, struct cc_range16 items);
/* The most units that one item takes in the terms of any group of @level. */
unsigned int cc_most_sum_units(const struct cc_builder *builder, const struct cc_tree *tree,
			       unsigned int level);
void cc_send_sums(struct cc_builder *builder, unsigned int peer, const struct cc_sums *sums,
		  struct cc_range16 items);
/* Adds up the terms of all of a group's children, for the items of @parent, which has its place. */
void cc_add_sums(struct cc_builder *builder, const struct cc_sums *children, unsigned int nchildren,
		 const struct cc_sums *parent);
/* Adds up the raw inputs of the first @count ranks. @find says where this rank has each. */
void cc_add_up_inputs(struct cc_builder *builder, unsigned int count,
		      struct cc_operand (*find)(unsigned int rank, const void *arg),
		      const void *arg, struct cc_operand to);

#endif
