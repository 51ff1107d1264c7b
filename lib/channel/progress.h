/* SPDX-License-Identifier: MIT */
/*
 * The progress thread, of which a process has one for as long as some handler is registered.
 * A handler never waits for a peer, folds, or runs the user's code.
 */
#ifndef CC_CHANNEL_PROGRESS_H
#define CC_CHANNEL_PROGRESS_H

#include <sys/queue.h>

#include "base/host.h"
#include "base/poller.h"

struct cc_progress_client {
	/* Says what the next poll is to wait for. */
	void (*watch)(struct cc_progress_client *handler, struct cc_poller *poller);
	/* Follows that poll, whatever has ended it. */
	void (*serve)(struct cc_progress_client *handler, const struct cc_poller *poller);
	bool registered;
	bool watched;
	TAILQ_ENTRY(cc_progress_client) link;
};

/* Handlers run in this order. The thread gets the @cpus of the one for which it is started. */
int cc_progress_register(struct cc_progress_client *handler, const struct cc_cpus *cpus);
/* It is not called afterwards. It need not have been registered. */
void cc_progress_unregister(struct cc_progress_client *handler);

/* The rest is for the owner of a registered handler. */

/* Makes the thread look at everything again. */
void cc_progress_kick(void);
/* No handler runs between these two. The caller holds no lock that a handler takes. */
void cc_progress_pause(void);
void cc_progress_resume(void);

#endif
