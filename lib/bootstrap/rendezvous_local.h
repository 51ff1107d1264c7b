/* SPDX-License-Identifier: MIT */
/* Meeting a root that is on this host, by a Unix socket. */
#ifndef CC_BOOTSTRAP_RENDEZVOUS_LOCAL_H
#define CC_BOOTSTRAP_RENDEZVOUS_LOCAL_H

#include "bootstrap/rendezvous_state.h"

/* Opens the local socket, if the job is to have one. */
void cc_rendezvous_open_local_socket(struct cc_rendezvous *rendezvous);
/* Returns whether a root on this host has been sent the introduction, and is now the parent. */
bool cc_rendezvous_knock(struct cc_rendezvous *rendezvous);

/* Connects, and sends the introduction. */
int cc_rendezvous_knock_at(struct cc_rendezvous *rendezvous, struct cc_local_socket *local);

/* The listening end of the local socket, which takes one guest at a time. */
struct cc_local_listener {
	struct cc_local_socket *local;
	struct cc_fd guest;
	unsigned int watch;
	uint64_t since;
};

void cc_local_listener_watch(struct cc_local_listener *listener, struct cc_poller *poller);
/* After a poll. Returns -EAGAIN, an error, or 0; then the guest is to be taken or dismissed. */
int cc_local_listener_next(struct cc_local_listener *listener, const struct cc_poller *poller,
			   struct cc_introduction *introduction);
/* The guest will try again. */
void cc_local_listener_dismiss(struct cc_local_listener *listener);
void cc_local_listener_close(struct cc_local_listener *listener);

#endif
