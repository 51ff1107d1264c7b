/* SPDX-License-Identifier: MIT */
/* Moves a new communicator from shm to the module, if every rank can follow. */
#ifndef CC_API_TRANSPORTS_H
#define CC_API_TRANSPORTS_H

#include "setup/handle.h"

/* The ranks share memory, but their settings say that they are to count as on different hosts. */
#define CC_HOSTS_APART 1

/* A collective of init, which also waits for all ranks to come. Returns 0, that, or an error. */
int cc_agree_on_transport(struct cc_comm *comm, const struct cc_job *job);

/* The same for ranks that are all made by the calling thread. */
int cc_choose_local_transport(struct collcomm_comm **comms, const struct cc_job *job);

#endif
