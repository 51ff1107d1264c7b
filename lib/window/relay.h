/* SPDX-License-Identifier: MIT */
/*
 * The relay worker lands puts for peers that can neither map nor write this rank's memory. A
 * context has one, for as long as some communicator of it needs that.
 */
#ifndef CC_WINDOW_RELAY_H
#define CC_WINDOW_RELAY_H

#include "comm/comm.h"

/* These do nothing if it serves the communicator already, or does not. */
int cc_relay_join(struct cc_comm *comm);
void cc_relay_leave(struct cc_comm *comm);

/* Tells @peer's that this rank has posted a fragment. */
void cc_relay_notify(const struct cc_comm *comm, unsigned int peer);

#endif
