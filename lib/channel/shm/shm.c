// SPDX-License-Identifier: MIT
/*
 * A rank shows that it lives by holding a POSIX record lock on its byte of the memfd. The kernel
 * drops that when the process exits or execs, and a forked child does not inherit it, as it would a
 * socket or a pipe. It needs no pid, no pidfd and no thread of ours.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memfd.h"
#include "base/thread.h"
#include "channel/shm/shm.h"

/* Under the process lock. A forked child finds another process's token, and starts anew. */
static LIST_HEAD(, cc_segment) segments;
static uint64_t segments_process;

static struct cc_segment *find_segment(uint64_t key)
{
	struct cc_segment *segment;

	if (segments_process != cc_process_token)
		LIST_INIT(&segments);
	segments_process = cc_process_token;
	LIST_FOREACH(segment, &segments, link)
		if (segment->key == key)
			return segment;
	return NULL;
}

static void free_segment(struct cc_segment *segment)
{
	cc_fd_close_locked(&segment->memory);
	cc_fd_close_locked(&segment->bus_in);
	cc_fd_close_locked(&segment->bus_out);
	free(segment);
}

static void use_segment(struct cc_transport *transport, struct cc_segment *segment)
{
	segment->users++;
	transport->ops = &cc_shm_ops;
	transport->private_data = segment;
	transport->process = cc_process_token;
	cc_lay_out(transport, segment->base);
}

/* Takes over the descriptors, even if it fails. The process lock is held. */
static int add_segment(struct cc_transport *transport, uint64_t key, const int fds[3])
{
	struct cc_segment *segment = calloc(1, sizeof(*segment));
	bool failed;
	int err;

	if (!segment) {
		for (int i = 0; i < 3; i++)
			if (fds[i] >= 0)
				close(fds[i]);
		return cc_error(-ENOMEM, "no memory for a communicator");
	}
	segment->key = key;
	failed = cc_fd_adopt(&segment->memory, fds[0]) < 0;
	failed |= cc_fd_adopt(&segment->bus_in, fds[1]) < 0 && fds[1] >= 0;
	failed |= cc_fd_adopt(&segment->bus_out, fds[2]) < 0 && fds[2] >= 0;
	if (failed)
		err = cc_system_error("keep a communicator's descriptors");
	else
		err = cc_memfd_map(segment->memory.fd, 0, cc_shared_bytes(transport->nranks),
				   &segment->base);
	if (err) {
		free_segment(segment);
		return err;
	}
	LIST_INSERT_HEAD(&segments, segment, link);
	use_segment(transport, segment);
	return 0;
}

static int create_locked(struct cc_transport *transport, uint64_t key, bool other_processes)
{
	int fds[3] = { -1, -1, -1 };
	int err;

	while (find_segment(key))
		key++;
	fds[0] = cc_memfd_create("collcomm", cc_shared_bytes(transport->nranks));
	if (fds[0] < 0)
		return fds[0];
	if (other_processes && socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, fds + 1)) {
		err = cc_system_error("create a socket pair");
		close(fds[0]);
		return err;
	}
	return add_segment(transport, key, fds);
}

int cc_shm_create(struct cc_transport *transport, uint32_t origin, bool other_processes)
{
	uint64_t key;
	int err = cc_random(&key, sizeof(key));

	if (err)
		return err;
	cc_process_lock();
	err = create_locked(transport, key, other_processes);
	cc_process_unlock();
	if (!err)
		cc_start_counters(transport, origin);
	return err;
}

int cc_shm_receive(struct cc_transport *transport, uint64_t key, int socket)
{
	struct cc_segment *segment;
	int fds[3], err = 0;

	cc_process_lock();
	segment = find_segment(key);
	if (segment)
		use_segment(transport, segment);
	else
		err = cc_receive_fds(socket, fds, 3, 0) ?: add_segment(transport, key, fds);
	cc_process_unlock();
	return err;
}

void cc_shm_share(struct cc_transport *transport, const struct cc_transport *sibling)
{
	cc_process_lock();
	use_segment(transport, sibling->private_data);
	cc_process_unlock();
}

uint64_t cc_shm_key(const struct cc_transport *transport)
{
	const struct cc_segment *segment = transport->private_data;

	return segment->key;
}

int cc_shm_send(const struct cc_transport *transport, int socket)
{
	const struct cc_segment *segment = transport->private_data;
	int fds[3] = { segment->memory.fd, segment->bus_in.fd, segment->bus_out.fd };

	return cc_send_fds(socket, fds, 3);
}

/* Returns the type of lock that the kernel reports, or -1. */
static int life_lock(struct cc_transport *transport, int command, short type, unsigned int rank)
{
	const struct cc_segment *segment = transport->private_data;
	struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1 };

	return fcntl(segment->memory.fd, command, &lock) ? -1 : lock.l_type;
}

int cc_shm_enter(struct cc_transport *transport, const struct cc_host *host)
{
	if (life_lock(transport, F_SETLK, F_WRLCK, transport->rank) < 0)
		return cc_system_error("lock shared memory");
	cc_enter_board(transport, host);
	return 0;
}

static void shm_probe(struct cc_transport *transport)
{
	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		struct cc_member *member = cc_member(transport, rank);
		uint32_t presence = cc_is_remote(transport, rank) ? CC_ABSENT : cc_presence(member);

		if (presence == CC_PRESENT && !cc_same_process(transport, rank) &&
		    life_lock(transport, F_GETLK, F_WRLCK, rank) == F_UNLCK)
			try_cmpxchg(&member->presence, &presence, CC_DEAD);
	}
}

static void shm_sleep(struct cc_transport *transport, uint32_t token, uint64_t ns)
{
	cc_futex_wait(&cc_member(transport, transport->rank)->sleeping, token, ns);
}

static void shm_wake(struct cc_transport *transport, unsigned int peer)
{
	cc_futex_wake(&cc_member(transport, peer)->sleeping);
}

void cc_shm_release(struct cc_transport *transport)
{
	struct cc_segment *segment = transport->private_data;
	bool inherited = transport->process != cc_process_token;

	cc_process_lock();
	if (!--segment->users) {
		if (!inherited) {
			LIST_REMOVE(segment, link);
			munmap(segment->base, transport->shared_bytes);
		}
		free_segment(segment);
	}
	cc_process_unlock();
	transport->ops = NULL;
}

static void shm_leave(struct cc_transport *transport)
{
	if (transport->process == cc_process_token)
		cc_leave_board(transport);
	cc_shm_release(transport);
}

const struct cc_transport_ops cc_shm_ops = {
	.name = "shm",
	.sleep = shm_sleep,
	.wake = shm_wake,
	.probe = shm_probe,
	.leave = shm_leave,
	.window_hold = cc_shm_window_hold,
	.window_publish = cc_shm_window_publish,
	.window_import = cc_shm_window_import,
	.window_withdraw = cc_shm_window_withdraw,
	.window_release = cc_shm_window_release,
};
