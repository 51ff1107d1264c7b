/* SPDX-License-Identifier: MIT */
/* A set of descriptors that is made anew for each poll(). It starts as zeros. */
#ifndef CC_BASE_POLLER_H
#define CC_BASE_POLLER_H

#include <poll.h>

#include "base/clock.h"
#include "base/util.h"

struct cc_poller {
	struct pollfd *fds;
	unsigned int count;
	unsigned int room;
	uint64_t deadline; /* by cc_run_time() */
	uint64_t longest; /* if not 0, the wait ends after this long, and needs no ticks for that */
};

/* Names a descriptor's place in the set. One that has none counts as ready. */
#define CC_UNWATCHED 0

static inline void cc_poller_reset(struct cc_poller *poller, uint64_t deadline)
{
	poller->count = 0;
	poller->deadline = deadline;
	poller->longest = 0;
}

static inline void cc_poller_wake_by(struct cc_poller *poller, uint64_t deadline)
{
	poller->deadline = min_size(poller->deadline, deadline);
}

static inline bool cc_poller_ready(const struct cc_poller *poller, unsigned int watch)
{
	return watch == CC_UNWATCHED || watch > poller->count || poller->fds[watch - 1].revents;
}

/* Short of memory, it returns CC_UNWATCHED and shortens the wait. */
unsigned int cc_poller_add(struct cc_poller *poller, int fd, short events);
/* If there is a deadline, it returns within CC_TICK, perhaps with nothing ready. */
void cc_poller_wait(struct cc_poller *poller);
void cc_poller_free(struct cc_poller *poller);

#endif
