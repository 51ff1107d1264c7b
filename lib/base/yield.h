/* SPDX-License-Identifier: MIT */
/* Giving the CPU away while waiting, for as long as that is quicker than sleeping. */
#ifndef CC_BASE_YIELD_H
#define CC_BASE_YIELD_H

#include "base/util.h"

/* A yield may pass through this many ranks, and so be slow with no stranger there. */
void cc_expect_sharers(unsigned int count);
/* Yields, at the time @now. Returns false instead if the calling thread had better sleep. */
bool cc_yield(uint64_t now);

#endif
