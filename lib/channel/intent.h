/* SPDX-License-Identifier: MIT */
/*
 * How the ranks of a host find the block of a new communicator, with no meeting. Each posts its
 * intent at its own seat. The first of them adds an offer of the block, which the others claim.
 */
#ifndef CC_CHANNEL_INTENT_H
#define CC_CHANNEL_INTENT_H

#include "channel/arena.h"

/* Copies @wanted to a free record of this rank's @seat. NULL if there is none. */
struct cc_intent *cc_intent_post(struct cc_seat *seat, const struct cc_intent *wanted);
void cc_intent_offer(struct cc_seat *seat, struct cc_intent *intent, uint64_t offset);
/* With an @error it stays, for latecomers to see. Returns how many ranks have claimed its offer. */
unsigned int cc_intent_withdraw(struct cc_seat *seat, struct cc_intent *intent, int error);

/* The rest look at any rank's @seat. */

/* Returns the offset of the block, or 0 if it is not on offer. */
uint64_t cc_intent_claim(struct cc_seat *seat, uint64_t id);
/* Copies record @index, without its offer. Returns false if it is free, or has just changed. */
bool cc_intent_read(const struct cc_seat *seat, unsigned int index, struct cc_intent *copy);
unsigned int cc_intent_count(const struct cc_seat *seat);

#endif
