/* SPDX-License-Identifier: MIT */
/*
 * A send completes when the kernel has its data. That is lost if the close turns into a reset, or
 * if a container's network ends with its process. So a rank that leaves waits until its peers'
 * kernels have acknowledged everything. A queue pair needs none of this, since nothing that is sent
 * on one completes before the peer's card has it.
 */
#ifndef CC_HEALTH_LEAVING_H
#define CC_HEALTH_LEAVING_H

#include "health/member.h"

/* The process will drain it if it exits before the communicator has detached. */
void cc_drain_at_exit(struct cc_membership *member);

/* These take NULL, and do nothing that a forked child must not. */

/* For that drain. */
void cc_net_set_timeout(struct cc_net *net, int timeout_ms);
/*
 * Leaves, and waits until every peer has all that was sent to it or has gone. It is an error if
 * none takes anything for @timeout_ms, or if the host of one is lost.
 */
int cc_net_drain(struct cc_net *net, int timeout_ms);
/* Leaves, if this rank has not yet, and frees it. Nothing lands afterwards. */
void cc_net_detach(struct cc_net *net);

#endif
