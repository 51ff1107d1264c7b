/* SPDX-License-Identifier: MIT */
/* What a rank that is closing tells a peer: see health/closing.h. */
#ifndef CC_CHANNEL_CLOSING_RECORD_H
#define CC_CHANNEL_CLOSING_RECORD_H

#include <collcomm.h>

#include "base/util.h"

#define CC_IS_CLOSING (1U << 0)
#define CC_NO_MORE_SENDS (1U << 1)
#define CC_NO_MORE_RECEIVES (1U << 2)

/* From one rank to another. It is all zeros until the rank is closing. */
struct cc_closing {
	uint32_t flags;
	uint16_t no_more_signals[COLLCOMM_MAX_CONTEXTS]; /* a bit for each */
	uint32_t last_turn;
	/* This record can overtake data between hosts, so it counts what has completed. */
	uint32_t messages[2]; /* sent, and received */
	uint32_t signals;
};

_Static_assert(COLLCOMM_MAX_SIGNALS <= 16, "each signal needs a bit");

#endif
