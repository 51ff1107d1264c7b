/* SPDX-License-Identifier: MIT */
/* A proxy's part in the end of its rank: see transport/closing.h. */
#ifndef CC_QUEUE_CLOSING_H
#define CC_QUEUE_CLOSING_H

#include "queue/scheduler.h"

/* It starts as zeros. */
struct cc_closer {
	bool closing; /* the caller will queue nothing more, and all that it has is admitted */
	uint64_t next_look;
	uint32_t census; /* the last that it has seen while holding up an exit */
	uint64_t census_seen; /* when; 0: it holds up none */
	bool census_is_fresh; /* it began while the exit was held up */
};

/* The caller is destroying the communicator. */
void cc_closer_begin(struct cc_closer *closer);
/* For a proxy that is about to sleep with work to do. */
void cc_closer_look(struct cc_closer *closer, struct cc_scheduler *scheduler);

#endif
