// SPDX-License-Identifier: MIT
/* Registered memory that shm cannot share is pinned, and peers map it. Engines need all pinned. */
#include <errno.h>
#include <unistd.h>

#include "channel/kmod/kmod.h"
#include "channel/shm/shm.h"

#define RIGHTS                                                                           \
	(COLLCOMM_RIGHT_MAP_READ | COLLCOMM_RIGHT_MAP_WRITE | COLLCOMM_RIGHT_COPY_FROM | \
	 COLLCOMM_RIGHT_COPY_TO)

static struct cc_span span_of(const struct cc_window *window)
{
	return (struct cc_span){ window->own.address, window->own.size };
}

static int pin(struct cc_transport *transport, struct cc_window *window)
{
	return cc_kmod_pin(transport, span_of(window), RIGHTS, &window->own.handle, &window->mark);
}

void cc_kmod_window_hold(struct cc_transport *transport, struct cc_window *window, bool for_others)
{
	cc_shm_window_hold(transport, window, for_others && cc_has_shm(transport));
	if (!for_others || window->own.publishes || !window->own.size) {
		if (transport->has_engine && window->own.size >= CC_ENGINE_BYTES)
			pin(transport, window);
		return;
	}
	/* What the caller has asked for comes before what the cache has guessed. */
	if (pin(transport, window) == -EDQUOT) {
		uint64_t pinned = transport->pinned_bytes;

		cc_kmod_cache_flush(transport);
		if (transport->pinned_bytes < pinned)
			pin(transport, window);
	}
}

bool cc_kmod_window_map(struct cc_transport *transport, struct cc_window_view *view,
			const struct cc_window_part *part)
{
	size_t lead = (uintptr_t)part->address % getpagesize();

	view->mapping_size = lead + part->size;
	view->mapping = cc_kmod_map(transport->kmod, part->handle, view->mapping_size, true);
	if (view->mapping)
		view->base = (char *)view->mapping + lead;
	return view->mapping;
}

static void unpin(struct cc_transport *transport, struct cc_window *window)
{
	if (window->own.handle)
		cc_kmod_unpin(transport, span_of(window), window->own.handle);
	window->own.handle = 0;
	window->mark = NULL;
}

void cc_kmod_window_unpin(struct cc_transport *transport, struct cc_window *window)
{
	unpin(transport, window);
	cc_unmap_views(transport, window);
}

bool cc_kmod_window_verify(struct cc_transport *transport, const struct cc_window *window)
{
	return cc_kmod_verify(transport->kmod, window->own.handle);
}

void cc_kmod_window_release(struct cc_transport *transport, struct cc_window *window)
{
	if (transport->process == cc_process_token)
		unpin(transport, window);
	cc_shm_window_release(transport, window);
}
