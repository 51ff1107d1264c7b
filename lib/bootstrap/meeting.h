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
#include "bootstrap/round.h"

/* A status: this meeting is closing, so come to the next one of its name. */
#define CC_COME_AGAIN 1

/*
 * A rank that has waited this long may be left over from an earlier run. Its meeting then stays
 * open for a moment, so that this run's own rank can come and show it to be a duplicate.
 */
#define CC_LONG_WAIT CC_SEC
#define CC_DUPLICATES_TIME (500 * CC_MSEC)

struct cc_note {
	uint32_t protocol; /* first in every message of every version */
	int32_t status;
	uint64_t key; /* of the shared memory, which follows a host's note of status 0 */
	char text[CC_ERROR_MAX];
};

struct cc_hello {
	struct cc_note note;
	uint64_t caller; /* names its process and thread */
	int32_t rank;
	struct cc_job_params params;
	struct cc_digest proof; /* the same for all ranks of one job */
};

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

/* With a @status below 0, a note carries the thread's last error. */
void cc_note_fill(struct cc_note *note, int status, uint64_t key);
/* A message is small enough to go whole, and a peer that has hung up needs none. */
void cc_message_send(int socket, const void *message, size_t size);
/* @size bytes that begin with a note. Returns 0, -EAGAIN, -ECONNRESET or -EPROTO. */
int cc_message_receive(int socket, struct cc_note *message, size_t size);

/* Serves the guests until all have come or the meeting has failed. @own is the host's hello. */
int cc_host_meeting(const struct cc_job *job, struct cc_local_socket *local,
		    const struct cc_hello *own, struct cc_transport *transport, uint64_t deadline);

int cc_check_setting(const struct cc_job *job, int rank, const char *setting, int mine, int theirs);

/* Hosts or visits the meeting of this host's ranks, at a local socket that is open. */
int cc_attend(const struct cc_job *job, struct cc_local_socket *local, struct cc_hello *hello,
	      struct cc_transport *transport);

/*
 * Agrees on a name through the caller's allgather. Rank 0 listens there, and the rest knock. If
 * some cannot, all enter @transport through the module instead, or else each on its own host.
 */
int cc_meet_by_exchange(struct cc_job *job, struct cc_local_socket *local, struct cc_hello *hello,
			struct cc_transport *transport);
/* If some rank cannot, this says why in @obstacle, and leaves the transport without operations. */
int cc_meet_in_module(const struct cc_job *job, struct cc_transport *transport,
		      struct cc_saved_error *obstacle);
int cc_meet_across_hosts(struct cc_job *job, struct cc_local_socket *local, struct cc_hello *hello,
			 struct cc_transport *transport);

#endif
