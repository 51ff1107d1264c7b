// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "bootstrap/local_socket.h"
#include "bootstrap/note.h"

#define NAME_PREFIX "collcomm-"
#define NAME_BYTES 16
/* How much of a directory's listing is swept: some ten thousand files. */
#define SWEEP_BYTES CC_MIB
#define LOCK_TRIES 500

int cc_local_socket_open(struct cc_local_socket *local, const struct cc_digest *name,
			 const char *socket_dir)
{
	const size_t room = sizeof(local->address.sun_path);
	char *path = local->address.sun_path;
	size_t length;
	int fd;

	*local = (struct cc_local_socket){ .socket.fd = -1,
					   .directory.fd = -1,
					   .name = NAME_PREFIX,
					   .address.sun_family = AF_UNIX };
	cc_hex(local->name + strlen(NAME_PREFIX), name->bytes, NAME_BYTES);
	if (socket_dir) {
		cc_process_lock();
		fd = cc_fd_adopt(&local->directory,
				 open(socket_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
		cc_process_unlock();
		if (fd < 0)
			return cc_system_error("open COLLCOMM_SOCKET_DIR, \"%.200s\"", socket_dir);
		length = snprintf(path, room, "%s/%s", socket_dir, local->name);
		if (length >= room)
			length =
				snprintf(path, room, "/proc/thread-self/fd/%d/%s", fd, local->name);
	} else {
		length = snprintf(path + 1, room - 1, "%s", local->name);
	}
	local->address_length = offsetof(struct sockaddr_un, sun_path) + length + 1;
	return 0;
}

void cc_local_socket_hang_up(struct cc_local_socket *local)
{
	/* While the socket is still open, no other rank takes its file for a dead host's. */
	if (local->hosting && local->directory.fd >= 0)
		unlinkat(local->directory.fd, local->name, 0);
	local->hosting = false;
	cc_fd_close(&local->socket);
}

void cc_local_socket_close(struct cc_local_socket *local)
{
	cc_local_socket_hang_up(local);
	cc_fd_close(&local->directory);
}

void cc_local_socket_replace(struct cc_local_socket *local, struct cc_local_socket *other)
{
	cc_local_socket_close(local);
	/* Another thread may be changing the links of the descriptors. */
	cc_process_lock();
	*local = *other;
	cc_process_unlock();
	if (other->socket.fd >= 0)
		cc_fd_move(&local->socket, &other->socket);
	if (other->directory.fd >= 0)
		cc_fd_move(&local->directory, &other->directory);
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

static bool is_own_user(int socket, pid_t *pid)
{
	socklen_t length = sizeof(struct ucred);
	struct ucred peer;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length))
		return false;
	*pid = peer.pid;
	return peer.uid == geteuid();
}

int cc_local_socket_knock(struct cc_local_socket *local, const void *hello, size_t size)
{
	int err = new_socket(&local->socket);

	if (err)
		return err;
	if (connect(local->socket.fd, (struct sockaddr *)&local->address, local->address_length)) {
		if (errno == ENOENT)
			errno = ECONNREFUSED;
		err = cc_system_error("connect to the other ranks at %s", local->name);
	} else if (!is_own_user(local->socket.fd, &local->host_pid)) {
		err = cc_error(-EACCES,
			       "another user holds the socket %s; use an id or another domain",
			       local->name);
	}
	if (err)
		cc_fd_close(&local->socket);
	else
		cc_message_send(local->socket.fd, hello, size);
	return err;
}

static int bind_and_listen(struct cc_local_socket *local)
{
	int err = new_socket(&local->socket);

	if (err)
		return err;
	if (bind(local->socket.fd, (struct sockaddr *)&local->address, local->address_length))
		return errno == EADDRINUSE ? -EAGAIN :
					     cc_system_error("bind the socket %s", local->name);
	local->hosting = true;
	if (listen(local->socket.fd, 2 * CC_MAX_HOST_RANKS))
		return cc_system_error("listen on the socket %s", local->name);
	return 0;
}

/*
 * A datagram socket tells a dead host's file from a live one's without disturbing it: only a file
 * that has no socket at all refuses with ECONNREFUSED.
 */
static bool is_abandoned(const struct cc_local_socket *local, int probe, const char *name)
{
	struct sockaddr_un address = local->address;
	struct stat file;

	if (strlen(name) != strlen(local->name) ||
	    strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 ||
	    fstatat(local->directory.fd, name, &file, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISSOCK(file.st_mode) || file.st_uid != geteuid())
		return false;
	memcpy(strrchr(address.sun_path, '/') + 1, name, strlen(name) + 1);
	return connect(probe, (struct sockaddr *)&address, local->address_length) &&
	       errno == ECONNREFUSED;
}

/* Removes the files that this user's killed hosts have left. */
static void sweep(struct cc_local_socket *local)
{
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	char entries[4096] __aligned(8);
	size_t size, read = 0;

	if (probe < 0)
		return;
	if (is_abandoned(local, probe, local->name))
		unlinkat(local->directory.fd, local->name, 0);
	/* Not readdir(), which allocates. */
	lseek(local->directory.fd, 0, SEEK_SET);
	while (read < SWEEP_BYTES) {
		ssize_t got = getdents64(local->directory.fd, entries, sizeof(entries));

		if (got <= 0)
			break;
		for (char *next = entries; next < entries + got; next += size) {
			const char *name = next + offsetof(struct dirent64, d_name);
			unsigned short length;

			memcpy(&length, next + offsetof(struct dirent64, d_reclen), sizeof(length));
			size = length;
			if (is_abandoned(local, probe, name))
				unlinkat(local->directory.fd, name, 0);
		}
		read += got;
	}
	close(probe);
}

int cc_local_socket_claim(struct cc_local_socket *local)
{
	int directory = local->directory.fd, err;

	if (directory < 0)
		return bind_and_listen(local);
	if (!flock(directory, LOCK_EX | LOCK_NB))
		sweep(local);
	/* A file looks abandoned while it is being bound. A lock that lasts is no sweep of ours. */
	for (int tries = LOCK_TRIES; tries; tries--) {
		if (!flock(directory, LOCK_SH | LOCK_NB) || errno != EWOULDBLOCK)
			break;
		cc_nap(CC_MSEC);
	}
	err = bind_and_listen(local);
	flock(directory, LOCK_UN);
	return err;
}

int cc_local_socket_accept(struct cc_local_socket *local, struct cc_fd *guest)
{
	pid_t pid;
	int fd;

	cc_process_lock();
	fd = cc_fd_adopt(guest,
			 accept4(local->socket.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
	cc_process_unlock();
	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR)
		return cc_system_error("accept another rank's connection");
	if (fd >= 0 && is_own_user(fd, &pid))
		return 0;
	cc_fd_close(guest);
	return -EAGAIN;
}
