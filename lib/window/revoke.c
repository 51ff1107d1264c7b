// SPDX-License-Identifier: MIT
/*
 * A writer announces its access and then checks that it is allowed; the owner forbids it and then
 * looks for announcements. So the owner knows every write that may still come, and it waits briefly
 * for those. A writer that takes longer has probably been stopped, and is cut off:
 *
 * - Stores to memory from collcomm_mem_alloc() go on, but the owner moves to other pages.
 * - Stores to pinned memory go on, but the module takes the owner's pages out of their mapping.
 * - process_vm_writev() is given an empty destination.
 *
 * A thread of the owner's own process cannot be stopped apart from it, and is simply waited for.
 */
#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "channel/shm/shm_window.h"
#include "window/revoke.h"
#include "window/windows.h"

/* A writer that is running needs a few milliseconds at most. */
#define GRACE (250 * CC_MSEC)
/* A system call cannot be cut off once it has begun, and may have to wait for memory. */
#define SYSTEM_CALL_GRACE (5 * CC_SEC)

static void end_other(struct cc_transport *transport)
{
	cc_post_lost_put(transport, -EIO,
			 "a peer stalled while it wrote to memory that another communicator had registered too, so all peers were cut off from that memory; make a new communicator");
}

static bool move_pages(const struct cc_transport *transport, struct cc_span span)
{
	return cc_shm_unshare(transport, span, end_other);
}

/* Returns false instead if it has waited for @limit since @start. */
static bool wait_a_little(struct cc_transport *transport, uint64_t start, uint64_t limit)
{
	if (cc_run_time() - start >= limit)
		return false;
	cc_nap(100 * CC_USEC);
	transport->ops->probe(transport);
	return true;
}

static bool is_local_peer(const struct cc_transport *transport, unsigned int rank)
{
	return rank != transport->rank && cc_presence(cc_member(transport, rank)) == CC_PRESENT;
}

/* Whether @rank is in this rank's part. *@written is then what it may write there. */
static bool find_visit(const struct cc_transport *transport, const struct cc_window *window,
		       unsigned int rank, struct cc_span *written)
{
	const struct cc_access *access = &cc_member(transport, rank)->access;
	uint64_t mark = cc_visit_mark(window, transport->rank), offset, bytes;

	/* Pairs with the releases in cc_visit_to_write() and cc_end_visit(). */
	if (!is_local_peer(transport, rank) || smp_load_acquire(&access->window) != mark)
		return false;
	offset = min_size(READ_ONCE(access->offset), window->own.size);
	bytes = min_size(READ_ONCE(access->bytes), window->own.size - offset);
	/* A later visit's range comes with its mark. Pairs with cc_visit_to_write()'s barrier. */
	smp_rmb();
	*written = (struct cc_span){ cc_displace(window->own.address, offset), bytes };
	return READ_ONCE(access->window) == mark;
}

static bool cancel_system_call(struct cc_comm *comm, const struct cc_window *window,
			       unsigned int rank, int thread)
{
	struct cc_transport *transport = &comm->transport;
	uint64_t start = cc_run_time();
	struct cc_span written;

	WRITE_ONCE(cc_member(transport, rank)->access.remote.iov_len, 0);
	/* Before the thread's state is read. Pairs with the barrier in the kernel's wake-up. */
	smp_mb();
	while (find_visit(transport, window, rank, &written) &&
	       cc_thread_may_be_writing(&cc_member(transport, rank)->remote, thread))
		if (!wait_a_little(transport, start, SYSTEM_CALL_GRACE))
			return false;
	return true;
}

/* Pinned memory needs nothing here, since closing the window goes on to unpin it. */
static int cut_off_put(struct cc_comm *comm, const struct cc_window *window, unsigned int rank,
		       struct cc_span written)
{
	struct cc_transport *transport = &comm->transport;
	/* Pairs with the release in write_piece(). */
	int thread = smp_load_acquire(&cc_member(transport, rank)->access.thread);
	char text[CC_ERROR_MAX];

	snprintf(text, sizeof(text),
		 "rank %u stalled in a put to rank %u, which has deregistered the window; have the target wait for a signal or a barrier first",
		 rank, transport->rank);
	cc_post_lost_put(transport, -ECONNRESET, text);
	if (window->own.publishes ? move_pages(transport, written) :
				    !thread || cancel_system_call(comm, window, rank, thread))
		return 0;
	return cc_error(-EBUSY,
			"rank %u could not be cut off from the window, and may still write it; keep its memory",
			rank);
}

int cc_revoke_window(struct cc_comm *comm, struct cc_window *window)
{
	struct cc_transport *transport = &comm->transport;
	uint64_t start = cc_run_time();
	int err = 0;

	WRITE_ONCE(*cc_window_flag(comm, transport->rank, window->own.slot), 0);
	/* Before the marks are read. Pairs with those in cc_visit_to_write() and accept_offer(). */
	smp_mb();
	for (unsigned int place = 0; place < transport->nlocal; place++) {
		unsigned int rank = transport->locals[place];
		struct cc_span written;

		while (find_visit(transport, window, rank, &written)) {
			if (wait_a_little(transport, start,
					  cc_same_process(transport, rank) ? CC_NEVER : GRACE))
				continue;
			if (written.size)
				err = cut_off_put(comm, window, rank, written) ?: err;
			break;
		}
	}
	if (!err && window->unshare_owed.size && !move_pages(transport, window->unshare_owed))
		return cc_error(-EBUSY,
				"a stalled peer could not be cut off from the window, and may still write it; keep its memory");
	return err;
}

static bool is_storing(const struct cc_comm *comm, unsigned int rank)
{
	const struct cc_transport *transport = &comm->transport;

	if (!is_local_peer(transport, rank))
		return false;
	/* Pairs with the release in cc_end_peer_stores(). */
	return smp_load_acquire(&cc_member(transport, rank)->access.call) == cc_windows_mark(comm);
}

void cc_revoke_output(struct cc_comm *comm, const struct cc_window *window, struct cc_span output)
{
	struct cc_window *own = comm->windows.slots[window->own.slot];
	struct cc_transport *transport = &comm->transport;
	uint64_t start = cc_run_time();
	bool stalled = false;

	/* Orders the failure before the marks. Pairs with the barrier in cc_begin_peer_stores(). */
	smp_mb();
	for (unsigned int place = 0; place < transport->nlocal; place++) {
		unsigned int rank = transport->locals[place];

		while (is_storing(comm, rank)) {
			if (!wait_a_little(transport, start,
					   cc_same_process(transport, rank) ? CC_NEVER : GRACE)) {
				stalled = true;
				break;
			}
		}
	}
	if (!stalled || !output.size)
		return;
	if (!own->own.publishes)
		transport->ops->window_unpin(transport, own);
	else if (!move_pages(transport, output))
		own->unshare_owed = output;
}
