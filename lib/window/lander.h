/* SPDX-License-Identifier: MIT */
/* The thread that lands puts for peers that can neither map nor write this rank's memory. */
#ifndef CC_EXEC_LANDER_H
#define CC_EXEC_LANDER_H

#include "comm/comm.h"

/* These do nothing if it runs already, or does not run. */
int cc_lander_start(struct cc_comm *comm);
void cc_lander_stop(struct cc_comm *comm);

/* Between these neither it nor the network's thread touches a window, or their table. */
void cc_lander_exclude(struct cc_comm *comm);
void cc_lander_admit(struct cc_comm *comm);

/* Wakes @peer's if it sleeps. The caller has posted a parcel, and then fenced. */
void cc_lander_wake(const struct cc_comm *comm, unsigned int peer);

#endif
