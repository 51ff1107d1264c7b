/* SPDX-License-Identifier: MIT */
/* Joins a communicator that spans hosts to its context's network. */
#ifndef CC_COMM_ATTACH_H
#define CC_COMM_ATTACH_H

#include "comm/comm.h"
#include "health/leaving.h"

/* Of the communicator that init makes. */
#define CC_FIRST_ID 1

/*
 * It waits for nobody, and peers may be sending already. All ranks give the same @id, which is not
 * 0 and is never used again in the context. @context_ranks may be NULL, for the context's own.
 * This rank has entered its status page. cc_net_detach() undoes it.
 */
int cc_attach_to_network(struct cc_comm *comm, struct cc_control *control, uint64_t id,
			 const uint32_t *context_ranks);

#endif
