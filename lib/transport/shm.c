// SPDX-License-Identifier: MIT
/*
 * A rank shows that it lives by holding a POSIX record lock on its byte of the memfd. The kernel
 * drops that when the process exits or execs, and a forked child does not inherit it, as it would a
 * socket or a pipe. It needs no pid, no pidfd and no thread of ours.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memfd.h"
#include "transport/shm.h"

/* A rank's slots in one lane. Larger slots gain nothing, and smaller ones cost doorbells. */
#define LANE_BUDGET (512 * CC_KIB)
#define LARGEST_SLOT (32 * CC_KIB)
/* Keeps the slots that one fold reads out of each other's cache sets. */
#define SLOT_SKEW 256
#define SECTION_ALIGN (4 * CC_KIB)

static const struct cc_transport_ops shm_ops;

/* Under the process lock. A forked child finds another process's token, and starts anew. */
static LIST_HEAD(, cc_segment) segments;
static uint64_t segments_process;

static size_t carve(size_t *used, size_t bytes)
{
	size_t offset = *used;

	*used += align_up(bytes, SECTION_ALIGN);
	return offset;
}

/* Finds the sections of the memory at @base; with NULL, only their sizes. */
static void lay_out(struct cc_transport *transport, char *base)
{
	size_t n = transport->nranks, used = 0, mail, bells, notices, slots;

	transport->slot_bytes = min_size(rounddown_pow_of_two(LANE_BUDGET / n), LARGEST_SLOT);
	transport->slot_stride = transport->slot_bytes + SLOT_SKEW;
	transport->lane_stride = n * (n + 1) * transport->slot_stride;
	carve(&used, sizeof(struct cc_board) + n * sizeof(struct cc_member));
	mail = carve(&used, n * (n + 1) * sizeof(struct cc_mail));
	bells = carve(&used, n * n * sizeof(struct cc_bells));
	notices = carve(&used, n * 2 * CC_NOTICE_BYTES);
	slots = carve(&used, CC_LANES * transport->lane_stride);
	transport->shared_bytes = used;
	if (!base)
		return;
	transport->board = (struct cc_board *)base;
	transport->mail = (struct cc_mail *)(base + mail);
	transport->bells = (struct cc_bells *)(base + bells);
	transport->notices = base + notices;
	transport->slots = base + slots;
}

size_t cc_shm_bytes(unsigned int nranks)
{
	struct cc_transport sized = { .nranks = nranks };

	lay_out(&sized, NULL);
	return sized.shared_bytes;
}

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
	transport->ops = &shm_ops;
	transport->private_data = segment;
	transport->process = cc_process_token;
	lay_out(transport, segment->base);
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
		err = cc_memfd_map(segment->memory.fd, 0, cc_shm_bytes(transport->nranks),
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
	fds[0] = cc_memfd_create("collcomm", cc_shm_bytes(transport->nranks));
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
	size_t n = transport->nranks;
	uint64_t key;
	int err = cc_random(&key, sizeof(key));

	if (err)
		return err;
	cc_process_lock();
	err = create_locked(transport, key, other_processes);
	cc_process_unlock();
	/* With the usual origin these pages are left for their owners to touch first. */
	if (err || !origin)
		return err;
	transport->board->origin = origin;
	transport->board->probes = origin;
	for (size_t i = 0; i < n * (n + 1); i++)
		transport->mail[i].stamp = origin;
	for (size_t i = 0; i < n * n * CC_LANES; i++)
		transport->bells[i / CC_LANES].lane[i % CC_LANES] = origin;
	return 0;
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
	struct cc_member *self = cc_member(transport, transport->rank);

	if (life_lock(transport, F_SETLK, F_WRLCK, transport->rank) < 0)
		return cc_system_error("lock shared memory");
	self->process = transport->process;
	self->host = *host;
	self->finished = transport->board->origin;
	self->entered.turn = transport->board->origin;
	/* Pairs with the acquire in cc_presence(). */
	smp_store_release(&self->presence, CC_PRESENT);
	return 0;
}

static void shm_probe(struct cc_transport *transport)
{
	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		struct cc_member *member = cc_member(transport, rank);
		uint32_t presence = cc_presence(member);

		if (presence == CC_PRESENT && !cc_same_process(transport, rank) &&
		    life_lock(transport, F_GETLK, F_WRLCK, rank) == F_UNLCK)
			try_cmpxchg(&member->presence, &presence, CC_DEAD);
	}
}

static void shm_sleep(struct cc_transport *transport, uint32_t token, uint64_t ns)
{
	struct timespec limit = cc_timespec(ns);

	syscall(SYS_futex, &cc_member(transport, transport->rank)->sleeping, FUTEX_WAIT, token,
		&limit, NULL, 0);
}

static void shm_wake(struct cc_transport *transport, unsigned int peer)
{
	syscall(SYS_futex, &cc_member(transport, peer)->sleeping, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static void shm_leave(struct cc_transport *transport)
{
	struct cc_segment *segment = transport->private_data;
	bool inherited = transport->process != cc_process_token;

	if (!inherited) {
		/* Pairs with the acquire in cc_presence(). */
		smp_store_release(&cc_member(transport, transport->rank)->presence, CC_LEFT);
		cc_wake_all(transport);
	}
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

static const struct cc_transport_ops shm_ops = {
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
