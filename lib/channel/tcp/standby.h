/* SPDX-License-Identifier: MIT */
/*
 * What the progress thread does for an open connection. Callers read their connections themselves,
 * and it keeps away while they do. It reads for one that sleeps; and when nobody has read for a
 * while, so that one communicator's data does not fill the connection and hold up another's sends.
 */
#ifndef CC_CHANNEL_TCP_STANDBY_H
#define CC_CHANNEL_TCP_STANDBY_H

#include "base/poller.h"
#include "channel/tcp/fragments.h"

/* If the lock is held, this returns false, and the thread will have another turn. */
bool cc_standby_lock(struct cc_connection *connection);

void cc_standby_watch(struct cc_connection *connection, struct cc_poller *poller);
/* After a poll: whether there may be something to do. */
bool cc_standby_is_due(const struct cc_connection *connection, const struct cc_poller *poller);
/* Does that, on a connection that brings no puts. */
void cc_standby_serve(struct cc_connection *connection);
/* The lock is held. Sends what is waiting, and asks a queue pair for its next event. */
void cc_standby_begin(struct cc_connection *connection);

#endif
