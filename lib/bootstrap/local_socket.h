/* SPDX-License-Identifier: MIT */
/* The Unix socket at which the ranks of a host meet. */
#ifndef CC_BOOTSTRAP_LOCAL_SOCKET_H
#define CC_BOOTSTRAP_LOCAL_SOCKET_H

#include <sys/socket.h>
#include <sys/un.h>

#include "base/digest.h"
#include "base/process.h"

struct cc_local_socket {
	struct cc_fd socket;
	struct cc_fd directory; /* if the socket has a path */
	bool hosting;
	pid_t host_pid; /* for messages only; 0 if it is in another namespace */
	struct sockaddr_un address;
	socklen_t address_length;
	char name[48];
};

/* A local socket is closed whatever comes of this. */
int cc_local_socket_open(struct cc_local_socket *local, const struct cc_digest *name,
			 const char *socket_dir);
void cc_local_socket_close(struct cc_local_socket *local);
/* Closes @local, and moves @other there. */
void cc_local_socket_replace(struct cc_local_socket *local, struct cc_local_socket *other);
/* Undoes either of the next two. */
void cc_local_socket_hang_up(struct cc_local_socket *local);
/* Starts listening; -EAGAIN if the name is taken. */
int cc_local_socket_claim(struct cc_local_socket *local);
/* Connects and says hello; -ECONNREFUSED if nobody listens, and -EAGAIN if the backlog is full. */
int cc_local_socket_knock(struct cc_local_socket *local, const void *hello, size_t size);
/* Takes a waiting connection of this user's, or returns -EAGAIN. */
int cc_local_socket_accept(struct cc_local_socket *local, struct cc_fd *guest);

#endif
