/* SPDX-License-Identifier: MIT */
/*
 * A rank is closing when it will start nothing new, but has queued work to finish. It then tells
 * each peer what it has no more of, so that a wait for that does not last until the timeout.
 * A failure drops all queued work, so peers give up only in a thorough check, a tick into a wait:
 * by then the closing rank has finished what it could.
 */
#ifndef CC_HEALTH_CLOSING_H
#define CC_HEALTH_CLOSING_H

#include "channel/closing_record.h"

struct cc_transport;

struct cc_closing cc_closing_with_nothing_queued(uint32_t last_turn);

/* Takes a record for each rank. */
void cc_announce_closing(struct cc_transport *transport, const struct cc_closing *closings);
bool cc_is_closing(const struct cc_transport *transport, unsigned int rank);
/* What @peer has told this rank. From another host it comes some time after the first asking. */
struct cc_closing cc_ask_closing(struct cc_transport *transport, unsigned int peer);

#endif
