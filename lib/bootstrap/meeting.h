/* SPDX-License-Identifier: MIT */
/*
 * The meeting on one host. Whichever rank comes first listens on a Unix socket and hosts it, so
 * even a missing root is named by the ranks that did come. Each other rank connects, says hello, is
 * handed the shared memory and hangs up. The socket is gone before any rank's init returns.
 */
#ifndef CC_BOOTSTRAP_MEETING_H
#define CC_BOOTSTRAP_MEETING_H

#include <sys/socket.h>
#include <sys/un.h>

#include "base/process.h"
#include "bootstrap/bootstrap.h"

/* A status: this meeting is closing, so come to the next one of its name. */
#define CC_COME_AGAIN 1

struct cc_note {
	uint32_t protocol; /* first in every message of every version */
	int32_t status;
	uint64_t key; /* of the shared memory, which follows a host's note of status 0 */
	char text[CC_ERROR_MAX];
};

struct cc_hello {
	struct cc_note note;
	uint64_t process;
	int32_t rank;
	struct cc_terms terms;
};

struct cc_venue {
	struct cc_fd socket;
	struct cc_fd directory; /* if the socket has a path */
	bool hosting;
	struct sockaddr_un address;
	socklen_t address_length;
	char name[48];
};

/* A venue is closed whatever comes of this. */
int cc_venue_open(struct cc_venue *venue, const struct cc_job *job);
void cc_venue_close(struct cc_venue *venue);
/* Starts listening; -EAGAIN if the name is taken. Claiming also takes it from a dead host. */
int cc_venue_bind(struct cc_venue *venue);
int cc_venue_claim(struct cc_venue *venue);
/* -ECONNREFUSED if nobody listens, and -EAGAIN if the backlog is full. */
int cc_venue_connect(struct cc_venue *venue);
/* Takes a waiting connection of this user's, or returns -EAGAIN. */
int cc_venue_accept(struct cc_venue *venue, struct cc_fd *guest);

/* With a @status below 0, a note carries the thread's last error. */
void cc_note_fill(struct cc_note *note, int status, uint64_t key);
/* A message is small enough to go whole, and a peer that has hung up needs none. */
void cc_message_send(int socket, const void *message, size_t size);
/* @size bytes that begin with a note. Returns 0, -EAGAIN, -ECONNRESET or -EPROTO. */
int cc_message_receive(int socket, struct cc_note *message, size_t size);

/* Serves the guests until all have come or the meeting has failed. See cc_meet() for @err. */
int cc_host_meeting(const struct cc_job *job, struct cc_venue *venue,
		    struct cc_transport *transport, uint64_t deadline, int err);

/* Agrees on a name through the caller's allgather, and leaves rank 0 listening at it. */
int cc_exchange_venue(struct cc_job *job, struct cc_venue *venue, int err);

#endif
