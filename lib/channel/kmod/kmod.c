// SPDX-License-Identifier: MIT
/* A rank's seat in its domain: entering, sleeping, waking, hearing of deaths, and leaving. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "channel/kmod/kmod.h"
#include "channel/shm/shm.h"

#define BELLS_BYTES ((size_t)CC_MAX_RANKS * CC_LINE)

_Static_assert(CC_MAX_RANKS <= COLLCOMM_LIMIT_MEMBERS, "each rank needs a seat");

static const struct cc_transport_ops kmod_ops;

static bool sleeps_in_module(const struct cc_transport *transport, unsigned int rank)
{
	return READ_ONCE(cc_member(transport, rank)->sleeps_in_module);
}

static uint32_t *bell_of(const struct cc_kmod *kmod, size_t rank)
{
	return (uint32_t *)(kmod->memory + rank * CC_LINE);
}

static size_t signals_bytes(const struct cc_transport *transport)
{
	return (size_t)transport->nranks * transport->nranks * sizeof(struct cc_signals);
}

static size_t marks_bytes(const struct cc_transport *transport)
{
	return (size_t)transport->nranks * getpagesize();
}

/* Beside shm's memory. */
static struct cc_signals *signals_of(const struct cc_kmod *kmod)
{
	return (struct cc_signals *)(kmod->memory + BELLS_BYTES);
}

int cc_kmod_open(struct cc_transport *transport, size_t cache_bytes)
{
	int err = cc_kmod_find_device();
	struct cc_kmod *kmod;

	if (err)
		return err;
	kmod = calloc(1, sizeof(*kmod));
	if (!kmod)
		return cc_error(-ENOMEM, "no memory for a communicator");
	transport->kmod = kmod;
	kmod->memory_bytes = BELLS_BYTES + (cc_has_shm(transport) ?
						    signals_bytes(transport) :
						    cc_shared_bytes(transport->nranks));
	err = cc_kmod_open_device(&kmod->device, &kmod->offer);
	if (!err) {
		kmod->cache = cc_kmod_cache_create(transport->nranks,
						   cc_kmod_cache_budget(&kmod->offer, cache_bytes));
		err = kmod->cache ? 0 : cc_error(-ENOMEM, "no memory for a communicator");
	}
	if (err)
		cc_kmod_close(transport);
	return err;
}

static int map_domain(struct cc_transport *transport)
{
	struct cc_kmod *kmod = transport->kmod;

	kmod->status = cc_kmod_map(kmod, COLLCOMM_MAP_STATUS, sizeof(*kmod->status), false);
	if (kmod->status)
		kmod->marks =
			cc_kmod_map(kmod, COLLCOMM_MAP_ALL_MARKS, marks_bytes(transport), false);
	if (kmod->marks)
		kmod->memory = cc_kmod_map(kmod, COLLCOMM_MAP_MEMORY, kmod->memory_bytes, true);
	if (!kmod->memory)
		return cc_system_error("map " CC_KMOD_DEVICE);
	if (!cc_has_shm(transport)) {
		transport->process = cc_process_token;
		cc_lay_out(transport, kmod->memory + BELLS_BYTES);
	}
	transport->ops = &kmod_ops;
	return 0;
}

int cc_kmod_create(struct cc_transport *transport, struct cc_kmod_key *key)
{
	struct collcomm_create args = { sizeof(args), .seats = transport->nranks,
					.seat = transport->rank,
					.memory_bytes = transport->kmod->memory_bytes };
	int err;

	if (cc_kmod_call(transport->kmod, COLLCOMM_IOC_CREATE, &args))
		return cc_system_error("create a domain in " CC_KMOD_DEVICE);
	*key = (struct cc_kmod_key){ { args.out_key[0], args.out_key[1] } };
	err = map_domain(transport);
	if (!err && cc_has_shm(transport))
		cc_start_signals(transport, signals_of(transport->kmod));
	return err;
}

int cc_kmod_join(struct cc_transport *transport, const struct cc_kmod_key *key)
{
	struct collcomm_join args = { sizeof(args), .seat = transport->rank,
				      .key = { key->words[0], key->words[1] } };
	int err = cc_kmod_call(transport->kmod, COLLCOMM_IOC_JOIN, &args);

	if (err == -ENOENT)
		return cc_error(-ENODEV,
				"the first rank's domain is not in this kernel: it is on another host, is another user's, or has died");
	if (err)
		return cc_system_error("join a domain in " CC_KMOD_DEVICE);
	return map_domain(transport);
}

void cc_kmod_activate(struct cc_transport *transport)
{
	if (cc_has_shm(transport))
		transport->signals = signals_of(transport->kmod);
	transport->has_engine = transport->kmod->offer.out_channels;
	WRITE_ONCE(cc_member(transport, transport->rank)->sleeps_in_module, true);
	/* Orders that before the sleep flag. Pairs with the exchange by which a waker clears it. */
	smp_mb();
}

/* Closing the file unpins everything. A forked child has neither it nor the mappings. */
static void free_kmod(struct cc_transport *transport, bool inherited)
{
	struct cc_kmod *kmod = transport->kmod;

	cc_kmod_copier_free(kmod, inherited);
	if (!inherited && kmod->memory) {
		cc_kmod_cache_flush(transport);
		cc_kmod_forget_loans(transport);
		munmap(kmod->memory, kmod->memory_bytes);
	}
	if (!inherited && kmod->marks)
		munmap((void *)kmod->marks, marks_bytes(transport));
	if (!inherited && kmod->status)
		munmap((void *)kmod->status, sizeof(*kmod->status));
	cc_fd_close(&kmod->device);
	free(kmod->cache);
	free(kmod);
	transport->kmod = NULL;
	transport->ops = cc_has_shm(transport) ? &cc_shm_ops : NULL;
}

void cc_kmod_close(struct cc_transport *transport)
{
	if (transport->kmod)
		free_kmod(transport, false);
}

size_t cc_kmod_private_bytes(const struct cc_transport *transport)
{
	return transport->kmod ? sizeof(struct cc_kmod) + cc_kmod_cache_bytes(transport->nranks) :
				 0;
}

static uint32_t read_departures(const struct cc_kmod *kmod)
{
	/* Pairs with the module's release, which follows the seat's change. */
	return smp_load_acquire(&kmod->status->departures);
}

static void mark_the_dead(struct cc_transport *transport)
{
	struct cc_kmod *kmod = transport->kmod;

	kmod->departures_seen = read_departures(kmod);
	for (unsigned int rank = 0; kmod->departures_seen && rank < transport->nranks; rank++) {
		uint32_t presence = CC_PRESENT;

		if (READ_ONCE(kmod->status->seats[rank]) == COLLCOMM_SEAT_LEFT)
			try_cmpxchg(&cc_member(transport, rank)->presence, &presence, CC_DEAD);
	}
}

/* Until it is activated, a peer may leave the domain only to fall back. */
static void kmod_probe(struct cc_transport *transport)
{
	if (sleeps_in_module(transport, transport->rank))
		mark_the_dead(transport);
	else
		cc_shm_ops.probe(transport);
}

static bool kmod_pins_lost(struct cc_transport *transport)
{
	mark_the_dead(transport);
	return transport->kmod->departures_seen;
}

static void kmod_sleep(struct cc_transport *transport, uint32_t token, uint64_t ns)
{
	struct cc_kmod *kmod = transport->kmod;
	struct collcomm_await args = { sizeof(args), transport->rank * CC_LINE,
				       .departures = kmod->departures_seen, .timeout_ns = ns };
	int err;

	if (!sleeps_in_module(transport, transport->rank)) {
		cc_shm_ops.sleep(transport, token, ns);
		return;
	}
	/* If the flag is still up, its waker has yet to ring. Pairs with the add in kmod_wake(). */
	args.target = smp_load_acquire(bell_of(kmod, transport->rank)) + 1;
	if (READ_ONCE(cc_member(transport, transport->rank)->sleeping) != token)
		return;
	if (transport->copies_pending)
		err = cc_kmod_await_copies(transport, &args);
	else
		err = cc_kmod_call(kmod, COLLCOMM_IOC_WAIT, &args);
	if (err == -ECONNRESET)
		mark_the_dead(transport);
}

static void kmod_wake(struct cc_transport *transport, unsigned int peer)
{
	struct collcomm_wake args = { sizeof(args), peer };

	if (!sleeps_in_module(transport, peer)) {
		cc_shm_ops.wake(transport, peer);
		return;
	}
	/* After the flag was cleared. Pairs with the acquire in kmod_sleep(). */
	__atomic_fetch_add(bell_of(transport->kmod, peer), 1, __ATOMIC_RELEASE);
	cc_kmod_call(transport->kmod, COLLCOMM_IOC_WAKE, &args);
}

static void kmod_leave(struct cc_transport *transport)
{
	bool inherited = transport->process != cc_process_token;

	if (!inherited)
		cc_leave_board(transport);
	free_kmod(transport, inherited);
	if (cc_has_shm(transport))
		cc_shm_release(transport);
}

static const struct cc_transport_ops kmod_ops = {
	.name = "kmod",
	.sleep = kmod_sleep,
	.wake = kmod_wake,
	.probe = kmod_probe,
	.leave = kmod_leave,
	.window_hold = cc_kmod_window_hold,
	.window_publish = cc_shm_window_publish,
	.window_import = cc_shm_window_import,
	.window_withdraw = cc_shm_window_withdraw,
	.window_release = cc_shm_window_release,
	.window_map = cc_kmod_window_map,
	.window_unpin = cc_kmod_window_unpin,
	.window_revoke = cc_kmod_window_revoke,
	.window_mark = cc_kmod_mark,
	.window_verify = cc_kmod_verify,
	.window_access = cc_kmod_access,
	.engine_holds = cc_kmod_engine_holds,
	.pins_lost = kmod_pins_lost,
	.lend = cc_kmod_lend,
	.borrow = cc_kmod_borrow,
	.forget_loans = cc_kmod_forget_loans,
	.pin = cc_kmod_pin_for_copies,
	.unpin = cc_kmod_unpin_after_copies,
	.copy_start = cc_kmod_copy_start,
	.copy_poll = cc_kmod_copy_poll,
	.copy_end = cc_kmod_copy_end,
	.copy_cancel = cc_kmod_copy_cancel,
};
