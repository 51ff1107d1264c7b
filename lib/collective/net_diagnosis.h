/* SPDX-License-Identifier: MIT */
/* Why a collective across hosts does not end. Control messages tell. */
#ifndef CC_COLLECTIVE_NET_DIAGNOSIS_H
#define CC_COLLECTIVE_NET_DIAGNOSIS_H

#include "comm/wait.h"

/* @peer has gone or is closing without the current call. */
__cold int cc_fail_missed(struct cc_comm *comm, unsigned int peer);
__cold int cc_check_across_hosts(struct cc_comm *comm, bool thorough);
__cold int cc_time_out_across_hosts(struct cc_comm *comm, const struct cc_obstacles *obstacles);

#endif
