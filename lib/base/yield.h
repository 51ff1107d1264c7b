/* SPDX-License-Identifier: MIT */
/* Giving the CPU away while waiting, for as long as that is quicker than sleeping. */
#ifndef CC_BASE_YIELD_H
#define CC_BASE_YIELD_H

#include "base/util.h"

/* Yields, at the time @now. Returns false instead if the calling thread had better sleep. */
bool cc_yield(uint64_t now);

#endif
