// SPDX-License-Identifier: MIT
/* The meeting's socket, and its messages. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bootstrap/meeting.h"

#define NAME_PREFIX "collcomm-"
#define NAME_BYTES 16

int cc_venue_open(struct cc_venue *venue, const struct cc_job *job)
{
	const size_t room = sizeof(venue->address.sun_path);
	char *path = venue->address.sun_path;
	size_t length;
	int fd;

	*venue = (struct cc_venue){ .socket.fd = -1,
				    .directory.fd = -1,
				    .name = NAME_PREFIX,
				    .address.sun_family = AF_UNIX };
	cc_hex(venue->name + strlen(NAME_PREFIX), job->name.bytes, NAME_BYTES);
	if (job->socket_dir) {
		cc_process_lock();
		fd = cc_fd_adopt(&venue->directory,
				 open(job->socket_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
		cc_process_unlock();
		if (fd < 0)
			return cc_system_error("open COLLCOMM_SOCKET_DIR, \"%.200s\"",
					       job->socket_dir);
		length = snprintf(path, room, "%s/%s", job->socket_dir, venue->name);
		if (length >= room)
			length = snprintf(path, room, "/proc/self/fd/%d/%s", fd, venue->name);
	} else {
		length = snprintf(path + 1, room - 1, "%s", venue->name);
	}
	venue->address_length = offsetof(struct sockaddr_un, sun_path) + length + 1;
	return 0;
}

void cc_venue_close(struct cc_venue *venue)
{
	/* While the socket is still open, no other rank takes its file for a dead host's. */
	if (venue->hosting && venue->directory.fd >= 0)
		unlinkat(venue->directory.fd, venue->name, 0);
	venue->hosting = false;
	cc_fd_close(&venue->socket);
	cc_fd_close(&venue->directory);
}

static int new_socket(struct cc_fd *owner)
{
	int fd;

	cc_process_lock();
	cc_fd_close_locked(owner);
	fd = cc_fd_adopt(owner, socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	cc_process_unlock();
	return fd < 0 ? cc_system_error("create a socket to meet the other ranks") : 0;
}

static bool is_own_user(int socket)
{
	socklen_t length = sizeof(struct ucred);
	struct ucred peer;

	return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) &&
	       peer.uid == geteuid();
}

int cc_venue_connect(struct cc_venue *venue)
{
	int err = new_socket(&venue->socket);

	if (err)
		return err;
	if (connect(venue->socket.fd, (struct sockaddr *)&venue->address, venue->address_length)) {
		if (errno == ENOENT)
			errno = ECONNREFUSED;
		return cc_system_error("connect to the other ranks at %s", venue->name);
	}
	if (!is_own_user(venue->socket.fd))
		return cc_error(-EACCES,
				"another user holds the socket %s; use an id or another domain",
				venue->name);
	return 0;
}

int cc_venue_bind(struct cc_venue *venue)
{
	int err = new_socket(&venue->socket);

	if (err)
		return err;
	if (bind(venue->socket.fd, (struct sockaddr *)&venue->address, venue->address_length))
		return errno == EADDRINUSE ? -EAGAIN :
					     cc_system_error("bind the socket %s", venue->name);
	venue->hosting = true;
	if (listen(venue->socket.fd, 2 * CC_MAX_RANKS))
		return cc_system_error("listen on the socket %s", venue->name);
	return 0;
}

/*
 * A host that was killed leaves its file. A datagram socket tells that from one that is bound,
 * listening or not, without disturbing it: only a file with no socket refuses with ECONNREFUSED.
 */
static int remove_if_abandoned(struct cc_venue *venue)
{
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), err = 0;

	if (probe < 0)
		return cc_system_error("create a socket to meet the other ranks");
	if (connect(probe, (struct sockaddr *)&venue->address, venue->address_length) &&
	    errno == ECONNREFUSED && unlinkat(venue->directory.fd, venue->name, 0) &&
	    errno != ENOENT)
		err = cc_system_error("remove the old socket %s", venue->name);
	close(probe);
	return err;
}

int cc_venue_claim(struct cc_venue *venue)
{
	int err;

	if (venue->directory.fd < 0)
		return cc_venue_bind(venue);
	/* Keeps one rank from removing the file that another has just put in a dead one's place. */
	if (flock(venue->directory.fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return -EAGAIN;
	err = remove_if_abandoned(venue) ?: cc_venue_bind(venue);
	flock(venue->directory.fd, LOCK_UN);
	return err;
}

int cc_venue_accept(struct cc_venue *venue, struct cc_fd *guest)
{
	int fd;

	cc_process_lock();
	fd = cc_fd_adopt(guest,
			 accept4(venue->socket.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
	cc_process_unlock();
	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR)
		return cc_system_error("accept another rank's connection");
	if (fd >= 0 && is_own_user(fd))
		return 0;
	cc_fd_close(guest);
	return -EAGAIN;
}

void cc_note_fill(struct cc_note *note, int status, uint64_t key)
{
	*note = (struct cc_note){ CC_PROTOCOL, status, key, "" };
	if (status < 0)
		snprintf(note->text, sizeof(note->text), "%s", cc_error_text());
}

void cc_message_send(int socket, const void *message, size_t size)
{
	send(socket, message, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int cc_message_receive(int socket, struct cc_note *message, size_t size)
{
	ssize_t got = recv(socket, message, size, MSG_DONTWAIT);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return -EAGAIN;
	if (got <= 0)
		return -ECONNRESET;
	if ((size_t)got != size || message->protocol != CC_PROTOCOL ||
	    message->status < -UINT16_MAX)
		return -EPROTO;
	message->text[sizeof(message->text) - 1] = '\0';
	return 0;
}
