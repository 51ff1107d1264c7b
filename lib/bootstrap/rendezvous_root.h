/* SPDX-License-Identifier: MIT */
/* The root listens until all ranks have come. */
#ifndef CC_BOOTSTRAP_RENDEZVOUS_ROOT_H
#define CC_BOOTSTRAP_RENDEZVOUS_ROOT_H

#include "bootstrap/rendezvous_state.h"

/* Returns CC_CONNECTED if another rank is the root, or CC_COME_AGAIN. */
int cc_rendezvous_host(struct cc_rendezvous *rendezvous);

#endif
