/* SPDX-License-Identifier: MIT */
/*
 * An exit handler may wait for queued work before it has destroyed its communicators, and may mean
 * to communicate afterwards. So its process closes them only when no peer can get on by itself. A
 * census finds that out: each process that is held up, on whichever communicator, answers on all.
 */
#ifndef CC_HEALTH_CENSUS_H
#define CC_HEALTH_CENSUS_H

#include <sys/queue.h>

#include "base/clock.h"
#include "base/util.h"

/* A process is held up if a caller waits for operations of which none has got on for this long. */
#define CC_HELD_UP_TIME CC_SEC

struct cc_transport;

/* A communicator's place in its process's list. It starts as zeros. */
struct cc_census_entry {
	LIST_ENTRY(cc_census_entry) link;
	struct cc_transport *transport; /* NULL: it is not listed */
	/* The exiting thread calls this once a tick, from when all are held up. */
	void (*close)(struct cc_census_entry *entry);
	uint32_t number; /* of the last census that was seen */
	bool fresh; /* it began during the exit's wait */
	uint64_t seen; /* when it was first seen; 0: none was */
	uint64_t answered; /* when one was last found complete; 0: none was */
};

void cc_census_add(struct cc_census_entry *entry, struct cc_transport *transport,
		   void (*close)(struct cc_census_entry *entry));
void cc_census_remove(struct cc_census_entry *entry);

/* For a thread that is held up, once a tick. */
void cc_census_answer(void);
/* For the exiting thread, instead of sleeping until queued work has completed. */
void cc_census_nap(void);
bool cc_exit_is_waiting(void);

#endif
