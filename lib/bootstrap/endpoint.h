/* SPDX-License-Identifier: MIT */
/* A host and a port, as people type them. */
#ifndef CC_BOOTSTRAP_ENDPOINT_H
#define CC_BOOTSTRAP_ENDPOINT_H

#include "channel/tcp/address.h"

/* Reads "host:port" or "[IPv6]:port". Spaces or quotes round it, and "tcp://", make no difference. */
int cc_read_endpoint(const char *text, char host[CC_HOST_NAME_MAX], uint16_t *port);
/* Reads MASTER_ADDR and MASTER_PORT in the same way. Either may give the port. */
int cc_read_master(char host[CC_HOST_NAME_MAX], uint16_t *port);

#endif
