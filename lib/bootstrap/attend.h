/* SPDX-License-Identifier: MIT */
/*
 * The meeting on one host. Whichever rank comes first listens on a Unix socket and hosts it, so
 * even a missing root is named by the ranks that did come. Each other rank connects, says hello, is
 * handed the shared memory and hangs up. The socket is gone before any rank's init returns.
 */
#ifndef CC_BOOTSTRAP_ATTEND_H
#define CC_BOOTSTRAP_ATTEND_H

#include "bootstrap/local_socket.h"
#include "bootstrap/note.h"

/* For a rank that has its host to itself. */
int cc_enter_alone(const struct cc_job *job, struct cc_transport *transport);
/* Hosts or visits the meeting of this host's ranks, at a local socket that is open. */
int cc_attend(const struct cc_job *job, struct cc_local_socket *local, struct cc_hello *hello,
	      struct cc_transport *transport);

#endif
