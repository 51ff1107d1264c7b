/* SPDX-License-Identifier: MIT */
/*
 * The order of a sum. It depends only on the ranks and on which share a host. A host of up to
 * CC_CHAIN_RANKS ranks adds them in rank order, and a larger one in a binary tree. The hosts' sums
 * are added in a binary tree too, in the order of their lowest ranks.
 */
#ifndef CC_PLAN_ORDER_H
#define CC_PLAN_ORDER_H

#include "base/util.h"

#define CC_CHAIN_RANKS 16

enum cc_order {
	CC_ANY_ORDER, /* no order changes a bit */
	CC_TREE_ORDER, /* as above */
	CC_RANK_ORDER, /* one chain over the whole job */
};

struct cc_hosts {
	unsigned int count;
	unsigned int largest; /* the most ranks that one has */
	uint16_t *of; /* by rank. Hosts are numbered in the order of their lowest ranks. */
	uint16_t *place; /* by rank: its index among its host's ranks */
	uint16_t *size; /* by host */
};

/* A subtree of the sum: one rank's input, some places of one host, or some whole hosts. */
struct cc_term {
	uint16_t host;
	uint16_t place;
	uint16_t nhosts; /* 0: it is less than a host */
	uint16_t nranks;
};

struct cc_summand {
	struct cc_term term;
	uint32_t source; /* for the caller, to find its data again */
	uint8_t combines; /* see CC_TERM_COMBINES */
	bool ends; /* it completes a subtree that nothing else here can be added to */
	struct cc_term sum; /* that subtree */
};

static inline struct cc_term cc_input_term(const struct cc_hosts *hosts, unsigned int rank)
{
	unsigned int host = hosts->of[rank];

	return (struct cc_term){ host, hosts->place[rank], hosts->size[host] == 1, 1 };
}

/* Sorts summands whose terms are set, and adds up all that the order lets it. */
void cc_order_summands(const struct cc_hosts *hosts, struct cc_summand *summands, size_t count);

#endif
