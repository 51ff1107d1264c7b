/* SPDX-License-Identifier: MIT */
/* The side of the rank that hosts the meeting of one host. */
#ifndef CC_BOOTSTRAP_HOST_H
#define CC_BOOTSTRAP_HOST_H

#include "bootstrap/local_socket.h"
#include "bootstrap/note.h"

/* Serves the guests until all have come or the meeting has failed. @own is the host's hello. */
int cc_host_meeting(const struct cc_job *job, struct cc_local_socket *local,
		    const struct cc_hello *own, struct cc_transport *transport, uint64_t deadline);

#endif
