/* SPDX-License-Identifier: MIT */
/* The shm transport: one sealed memfd for a communicator, and futexes. It needs no module. */
#ifndef CC_TRANSPORT_SHM_H
#define CC_TRANSPORT_SHM_H

#include "base/process.h"
#include "channel/transport.h"

/*
 * A process's one hold on a communicator's memory, shared by the ranks that it has there. A second
 * descriptor would not do: closing any drops all of the process's locks on the file.
 */
struct cc_segment {
	uint64_t key;
	unsigned int users; /* under the process lock, as is @link */
	LIST_ENTRY(cc_segment) link;
	void *base;
	struct cc_fd memory;
	/* A socket pair that all processes share, to pass windows' descriptors. */
	struct cc_fd bus_in;
	struct cc_fd bus_out;
};

extern const struct cc_transport_ops cc_shm_ops;

/* Otherwise its memory is the module's. */
static inline bool cc_has_shm(const struct cc_transport *transport)
{
	return transport->private_data;
}

/* These three give a transport its memory. They expect its rank and nranks to be set. */
int cc_shm_create(struct cc_transport *transport, uint32_t origin, bool other_processes);
int cc_shm_receive(struct cc_transport *transport, uint64_t key, int socket);
void cc_shm_share(struct cc_transport *transport, const struct cc_transport *sibling);

/* Names the memory, and sends it, for cc_shm_receive(). */
uint64_t cc_shm_key(const struct cc_transport *transport);
int cc_shm_send(const struct cc_transport *transport, int socket);

/* From here on peers see this rank as present, and will notice its death. */
int cc_shm_enter(struct cc_transport *transport, const struct cc_host *host);

/* Lets go of the memory, for a rank that has left the board. */
void cc_shm_release(struct cc_transport *transport);

void cc_shm_window_hold(struct cc_transport *transport, struct cc_window *window, bool for_others);
int cc_shm_window_publish(struct cc_transport *transport, struct cc_window *window);
int cc_shm_window_import(struct cc_transport *transport, struct cc_window_view *view,
			 const struct cc_window_part *part);
void cc_shm_window_withdraw(struct cc_transport *transport);
void cc_unmap_views(const struct cc_transport *transport, struct cc_window *window);
void cc_shm_window_release(struct cc_transport *transport, struct cc_window *window);

/*
 * Gives this process pages of its own, with the same contents, in place of those of @span that
 * peers map. That ends the communicator of every other window on them. Returns false if it cannot.
 */
bool cc_shm_unshare(const struct cc_transport *transport, struct cc_span span);

int cc_shm_alloc(void **ptr, size_t size);
int cc_shm_free(void *ptr);
/* Whether all of @span is from cc_shm_alloc(), and still has the pages of its memfd. */
bool cc_shm_is_allocated(struct cc_span span);

#endif
