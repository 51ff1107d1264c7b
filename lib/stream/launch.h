/* SPDX-License-Identifier: MIT */
/* Launching a group. The caller drives the communicators that it can, and proxies the rest. */
#ifndef CC_STREAM_LAUNCH_H
#define CC_STREAM_LAUNCH_H

#include "stream/operation.h"

/* Launches a chain that has the earliest first, and completes what has no stream. */
int cc_launch(struct cc_operation *operations);

#endif
