/* SPDX-License-Identifier: MIT */
/* Where a root listens if it is given no port. */
#ifndef CC_BOOTSTRAP_ROOT_PORTS_H
#define CC_BOOTSTRAP_ROOT_PORTS_H

#include "bootstrap/job.h"

/* Below the kernel's usual range for outgoing connections. */
#define CC_FIRST_FREE_PORT 20000
#define CC_FREE_PORTS 9000

void cc_root_use_range(struct cc_rendezvous_address *root_address, unsigned int first_port);
/* This host's addresses, and a random range. */
int cc_root_here(struct cc_rendezvous_address *root_address);

#endif
