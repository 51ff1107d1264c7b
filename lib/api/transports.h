/* SPDX-License-Identifier: MIT */
/* Moves a new communicator from shm to the module, if every rank can follow. */
#ifndef CC_API_TRANSPORTS_H
#define CC_API_TRANSPORTS_H

#include "api/comm.h"
#include "bootstrap/bootstrap.h"

/* A collective of init, which also waits for all ranks to come. */
int cc_agree_on_transport(struct cc_engine *engine, const struct cc_job *job);

/* The same for ranks that are all made by the calling thread. */
int cc_choose_local_transport(struct collcomm_comm **comms, const struct cc_job *job);

#endif
