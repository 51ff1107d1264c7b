/* SPDX-License-Identifier: MIT */
/* What a rank of the checker has learnt. The messages that it sends share it until it changes. */
#ifndef CC_PLAN_CHECK_KNOWLEDGE_H
#define CC_PLAN_CHECK_KNOWLEDGE_H

#include "base/util.h"

/*
 * A vector clock, as steps: each gives the time of all positions from the end of the one before it.
 * A group is a stretch of positions, so there are few steps. A time of 0 means unknown.
 */
struct cc_knowledge {
	unsigned int references;
	unsigned int count;
	struct cc_step {
		uint32_t end;
		uint32_t time;
	} steps[];
};

/* Of one position alone. NULL: there is no memory. */
struct cc_knowledge *cc_know(unsigned int position, uint32_t time);
/* Takes the later of each time, and gives up the reference to @news. Returns 0 or -ENOMEM. */
int cc_learn(struct cc_knowledge **knowledge, struct cc_knowledge *news);
void cc_forget(struct cc_knowledge *knowledge);

uint32_t cc_known_time(const struct cc_knowledge *knowledge, unsigned int position);
/* The first position of which nothing is known. */
unsigned int cc_first_unknown(const struct cc_knowledge *knowledge);

static inline struct cc_knowledge *cc_share(struct cc_knowledge *knowledge)
{
	knowledge->references++;
	return knowledge;
}

#endif
