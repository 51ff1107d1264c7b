/* SPDX-License-Identifier: MIT */
/* Finds hosts that have fallen silent. The progress thread does this, with the network's lock. */
#ifndef CC_HEALTH_SILENCE_H
#define CC_HEALTH_SILENCE_H

#include "health/neighbours.h"

/* An error names the ranks of this many silent hosts, and of those that others have found. */
#define CC_MAX_PROBES 64

/* It starts as zeros, but for the first field. */
struct cc_silence_watch {
	struct cc_neighbourhood *all;
	uint64_t next_check;
	/* While some host is suspect, the others are dialed a few at a time. */
	bool is_probing;
	unsigned int next_rank;
	unsigned int probed_host;
	struct cc_connector *probes[CC_MAX_PROBES];
};

void cc_silence_watch(struct cc_silence_watch *watch, struct cc_poller *poller);
/* After a poll. */
void cc_silence_check(struct cc_silence_watch *watch, const struct cc_poller *poller);
void cc_silence_stop_probing(struct cc_silence_watch *watch);
/*
 * @peer's host is silent. If its connection @was_open, the host is lost, unless that rank has gone
 * anyway. Otherwise it may have left unheard, and its network with it, so the host only counts as
 * dead: that fails the ranks that need it, and lets the rest read what it sent.
 */
void cc_silence_report(struct cc_silence_watch *watch, unsigned int peer, bool was_open);

#endif
