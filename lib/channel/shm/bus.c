// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "channel/shm/bus.h"

#define BUNDLE UINT64_MAX
#define LEASE_NAP (200 * CC_USEC)

struct label {
	uint64_t tag;
	uint64_t index;
};

static void empty(const struct cc_segment *segment)
{
	char byte;

	/* With no room given for them, the descriptors are dropped. */
	while (recv(segment->bus_out.fd, &byte, 1, MSG_DONTWAIT) > 0)
		continue;
}

void cc_bus_acquire(const struct cc_bus_round *round, uint64_t patience)
{
	uint64_t *lease = &round->segment->arena.header->bus_lease;
	uint64_t holder = 0, since = 0;

	for (;; cc_nap(LEASE_NAP)) {
		uint64_t now = cc_run_time(), seen = READ_ONCE(*lease);

		since = seen == holder ? since : now;
		holder = seen;
		if ((!seen || now - since >= patience) && try_cmpxchg(lease, &seen, round->tag))
			break;
	}
	empty(round->segment);
}

void cc_bus_release(const struct cc_bus_round *round)
{
	uint64_t *lease = &round->segment->arena.header->bus_lease, own = round->tag;

	if (READ_ONCE(*lease) == own)
		empty(round->segment);
	try_cmpxchg(lease, &own, 0);
}

static int judge(const struct cc_bus_round *round, int err)
{
	bool is_short = err == -EMFILE || err == -ETOOMANYREFS || err == -EAGAIN;

	return is_short && round->count > 1 ? CC_BUS_SHORT : err;
}

static int send_labelled(const struct cc_bus_round *round, uint64_t index, const int *fds, int nfds)
{
	struct label label = { round->tag, index };

	return judge(round,
		     cc_send_fds(round->segment->bus_in.fd, &label, sizeof(label), fds, nfds));
}

static void close_all(const int *fds, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (fds[i] >= 0)
			close(fds[i]);
}

/* Takes one owner's message, or with MSG_PEEK looks at the bundle. */
static int receive(const struct cc_bus_round *round, int flags, int *fds, uint64_t *index)
{
	unsigned int count = flags ? round->count : 1;
	struct label label = {};
	int err = cc_receive_fds(round->segment->bus_out.fd, &label, sizeof(label), fds, count,
				 flags);

	*index = label.index;
	if (label.tag == round->tag && (flags ? *index == BUNDLE : *index < round->count))
		return judge(round, err);
	if (!err)
		close_all(fds, count);
	return label.tag || err == -EAGAIN ? CC_BUS_DISTURBED : err;
}

int cc_bus_send(const struct cc_bus_round *round, unsigned int index, int fd)
{
	return send_labelled(round, index, &fd, 1);
}

int cc_bus_bundle(const struct cc_bus_round *round)
{
	int fds[CC_BUS_BATCH], err = 0;

	for (unsigned int i = 0; i < CC_BUS_BATCH; i++)
		fds[i] = -1;
	/* No child may get them. */
	cc_process_lock();
	for (unsigned int i = 0; !err && i < round->count; i++) {
		uint64_t index;
		int fd;

		err = receive(round, 0, &fd, &index);
		if (!err)
			fds[index] = fd;
	}
	err = err ?: send_labelled(round, BUNDLE, fds, round->count);
	close_all(fds, round->count);
	cc_process_unlock();
	return err;
}

int cc_bus_peek(const struct cc_bus_round *round, int (*use)(void *arg, unsigned int index, int fd),
		void *arg)
{
	int fds[CC_BUS_BATCH], err;
	uint64_t index;

	/* Peeking copies the descriptors, and leaves them for the next rank. No child gets them. */
	cc_process_lock();
	err = receive(round, MSG_PEEK, fds, &index);
	if (!err) {
		for (unsigned int i = 0; !err && i < round->count; i++)
			err = use(arg, i, fds[i]);
		close_all(fds, round->count);
	}
	cc_process_unlock();
	return err;
}
