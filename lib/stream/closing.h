/* SPDX-License-Identifier: MIT */
/* A queue's part in the end of its rank: see health/closing.h and health/census.h. */
#ifndef CC_STREAM_CLOSING_H
#define CC_STREAM_CLOSING_H

#include "stream/queue.h"

/* For a proxy that has work, and is about to sleep. */
void cc_attend_to_closing(struct cc_scheduler *scheduler, uint64_t now);

/* For the census, in the exiting thread. */
void cc_close_at_exit(struct cc_census_entry *entry);

#endif
