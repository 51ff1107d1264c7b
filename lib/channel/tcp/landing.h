/* SPDX-License-Identifier: MIT */
/* The progress thread is the user of the streams that bring puts. */
#ifndef CC_CHANNEL_TCP_LANDING_H
#define CC_CHANNEL_TCP_LANDING_H

#include "channel/tcp/network.h"

/* The network's lock is held, but is dropped while a put lands. */
void cc_land_puts(struct cc_network *network, struct cc_connection *connection);

#endif
