/* SPDX-License-Identifier: MIT */
/* The system calls on /dev/collcomm. */
#ifndef CC_CHANNEL_KMOD_KMOD_DEVICE_H
#define CC_CHANNEL_KMOD_KMOD_DEVICE_H

#include <linux/collcomm.h>

#include "base/process.h"
#include "channel/transport.h"

#define CC_KMOD_DEVICE "/dev/collcomm"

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

/* After the first two, these return a negative errno or NULL, and explain nothing. */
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

#endif
