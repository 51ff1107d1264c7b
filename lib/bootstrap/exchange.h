/* SPDX-License-Identifier: MIT */
/* Meeting through an allgather. */
#ifndef CC_BOOTSTRAP_EXCHANGE_H
#define CC_BOOTSTRAP_EXCHANGE_H

#include "bootstrap/local_socket.h"
#include "bootstrap/note.h"

/*
 * Agrees on a name through the caller's allgather. Rank 0 listens there, and the rest knock. If
 * some cannot, all enter @transport through the module instead, or else each on its own host.
 */
int cc_meet_by_exchange(struct cc_job *job, struct cc_local_socket *local, struct cc_hello *hello,
			struct cc_transport *transport);

/* For a rank that does not even know its place in the job: does its part of the allgathers. */
void cc_decline_exchange(struct cc_job *job, int err);

#endif
