/* SPDX-License-Identifier: MIT */
/*
 * The kmod transport: each rank is a member of one domain of /dev/collcomm, through which it
 * sleeps, hears of deaths and reaches ordinary memory. Ranks that met by socket keep shm's memory,
 * and its windows, which need no pinning. The others have the domain's memory instead.
 */
#ifndef CC_TRANSPORT_KMOD_H
#define CC_TRANSPORT_KMOD_H

#include <linux/collcomm.h>

#include "base/process.h"
#include "channel/transport.h"

#define CC_KMOD_DEVICE "/dev/collcomm"

struct cc_kmod_key {
	uint64_t words[2];
};

struct cc_kmod_cache;
struct cc_kmod_copier;

/* A rank's seat in the module, which all communicators of its context share. */
struct cc_kmod_domain {
	unsigned int users;
	uint64_t process;
	struct cc_fd device;
	struct collcomm_query offer;
	unsigned int nseats;
	const struct collcomm_domain_status *status;
	const uint8_t *marks; /* a page for each seat */
	/* Beside shm's it has only the seats' doorbells and, if there are engines, the pairs. */
	struct cc_arena arena;
	size_t memory_bytes;
	const void *engine_user; /* see cc_kmod_claim_engines() */
};

/* One communicator's use of it. */
struct cc_kmod {
	struct cc_kmod_domain *domain;
	uint32_t departures_seen;
	bool member_left;
	bool engine_holds; /* an engine that did not stop may still have memory of this rank's */
	unsigned int unended_copies;
	struct cc_kmod_cache *cache;
	struct cc_kmod_copier *copier; /* NULL until the first copy */
};

/*
 * Set-up: open; create or join; and once all ranks have, activate. From joining on, a rank can wake
 * those that have activated. Close undoes all of it, unless it gave the transport its memory.
 * An error's sentence says how to mend it.
 */
int cc_kmod_open(struct cc_transport *transport, size_t cache_bytes);
int cc_kmod_create(struct cc_transport *transport, struct cc_kmod_key *key);
int cc_kmod_join(struct cc_transport *transport, const struct cc_kmod_key *key);
/* For a part, in place of those three. Without shm it gets the block at @offset. */
int cc_kmod_attach(struct cc_transport *transport, struct cc_kmod_domain *domain, uint64_t offset,
		   size_t cache_bytes);
void cc_kmod_activate(struct cc_transport *transport);
void cc_kmod_close(struct cc_transport *transport);

/* These take NULL. */
struct cc_kmod_domain *cc_kmod_domain_get(struct cc_kmod_domain *domain);
void cc_kmod_domain_put(struct cc_kmod_domain *domain);

size_t cc_kmod_private_bytes(const struct cc_transport *transport);

/*
 * kmod_device.c. After the first two, these return a negative errno or NULL, and explain nothing.
 */
int cc_kmod_find_device(void);
int cc_kmod_open_device(struct cc_fd *device, struct collcomm_query *offer);
int cc_kmod_call(const struct cc_kmod *kmod, unsigned long command, void *args);
void *cc_kmod_map(const struct cc_kmod *kmod, uint64_t offset, size_t size, bool writable);
int cc_kmod_pin(struct cc_transport *transport, struct cc_span span, uint32_t rights,
		uint64_t *handle, uint32_t *mark);
void cc_kmod_unpin(struct cc_transport *transport, struct cc_span span, uint64_t handle);
bool cc_kmod_verify(struct cc_transport *transport, uint64_t handle);
const uint8_t *cc_kmod_mark(const struct cc_transport *transport, unsigned int rank, uint32_t mark);
int cc_kmod_access(struct cc_transport *transport, uint64_t handle, size_t offset,
		   struct cc_span buffer, bool writes);
/*
 * The module queues and cancels copies by the seat. So one communicator at a time has the engines,
 * until its copies have ended, and the others copy by CPU meanwhile.
 */
bool cc_kmod_claim_engines(struct cc_kmod *kmod);
void cc_kmod_yield_engines(struct cc_kmod *kmod);
/* Cancels all copies, and waits a little for the engines to let go. Returns whether they have. */
bool cc_kmod_drain(struct cc_kmod *kmod);
bool cc_kmod_engine_holds(struct cc_transport *transport);

/* kmod_window.c */
void cc_kmod_window_hold(struct cc_transport *transport, struct cc_window *window, bool for_others);
bool cc_kmod_window_map(struct cc_transport *transport, struct cc_window_view *view,
			const struct cc_window_part *part);
void cc_kmod_window_unpin(struct cc_transport *transport, struct cc_window *window);
void cc_kmod_window_revoke(struct cc_transport *transport, struct cc_window *window);

/* kmod_copy.c */
bool cc_kmod_pin_for_copies(struct cc_transport *transport, struct cc_pinned *pinned);
void cc_kmod_unpin_after_copies(struct cc_transport *transport, struct cc_pinned *pinned);
bool cc_kmod_copy_start(struct cc_transport *transport, struct cc_copy *copy, int timeout_ms);
bool cc_kmod_copy_poll(struct cc_transport *transport);
void cc_kmod_copy_end(struct cc_transport *transport, const struct cc_copy *copy);
bool cc_kmod_copy_cancel(struct cc_transport *transport);
/* Sleeps as COLLCOMM_IOC_WAIT does, but also until a copy completes. */
int cc_kmod_await_copies(struct cc_transport *transport, struct collcomm_await *args);
void cc_kmod_copier_free(struct cc_kmod *kmod, bool inherited);

/* kmod_cache.c */
size_t cc_kmod_cache_budget(const struct collcomm_query *offer, size_t most);
size_t cc_kmod_cache_bytes(unsigned int nlocal);
struct cc_kmod_cache *cc_kmod_cache_create(unsigned int nlocal, size_t budget);
void cc_kmod_cache_flush(struct cc_transport *transport);
void cc_kmod_lend(struct cc_transport *transport, const struct cc_span spans[2],
		  struct cc_loan loans[2]);
char *cc_kmod_borrow(struct cc_transport *transport, unsigned int rank, const struct cc_loan *loan,
		     bool *is_new);
void cc_kmod_forget_loans(struct cc_transport *transport);

#endif
