/* SPDX-License-Identifier: MIT */
#ifndef CC_SETUP_REGISTER_H
#define CC_SETUP_REGISTER_H

#include "comm/comm.h"

/* The collective itself, once all ranks have arrived. It does not end the turn. */
int cc_window_register(struct cc_comm *comm, void *buf, size_t size, struct cc_window **made);

#endif
