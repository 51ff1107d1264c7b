/* SPDX-License-Identifier: MIT */
/* The meeting of ranks that do not all share memory. */
#ifndef CC_BOOTSTRAP_HOSTS_H
#define CC_BOOTSTRAP_HOSTS_H

#include "bootstrap/local_socket.h"
#include "bootstrap/note.h"

int cc_meet_across_hosts(struct cc_job *job, struct cc_local_socket *local, struct cc_hello *hello,
			 struct cc_transport *transport);

#endif
