// SPDX-License-Identifier: MIT
#include <errno.h>
#include <unistd.h>

#include "channel/kmod/kmod_cache.h"
#include "channel/kmod/kmod_window.h"
#include "channel/shm/shm.h"
#include "channel/shm/shm_window.h"

#define COPY_RIGHTS (COLLCOMM_RIGHT_COPY_FROM | COLLCOMM_RIGHT_COPY_TO | COLLCOMM_RIGHT_FOLLOW)
#define ALL_RIGHTS (COPY_RIGHTS | COLLCOMM_RIGHT_MAP_READ | COLLCOMM_RIGHT_MAP_WRITE)

static struct cc_span span_of(const struct cc_window *window)
{
	return (struct cc_span){ window->own.address, window->own.size };
}

static int pin(struct cc_transport *transport, struct cc_window *window, uint32_t rights)
{
	return cc_kmod_pin(transport, span_of(window), rights, &window->own.handle,
			   &window->own.mark);
}

static struct cc_range whole_pages(const struct cc_window_part *part)
{
	size_t page = getpagesize(), lead = -(uintptr_t)part->address % page;

	if (part->size < lead + page)
		return (struct cc_range){};
	return (struct cc_range){ lead, part->size - (part->size - lead) % page };
}

void cc_kmod_window_hold(struct cc_transport *transport, struct cc_window *window, bool for_others)
{
	cc_shm_window_hold(transport, window, for_others && cc_has_shm(transport));
	if (!for_others || window->own.publishes || !window->own.size) {
		if (transport->has_engine && window->own.size >= CC_ENGINE_BYTES)
			pin(transport, window, COPY_RIGHTS);
		return;
	}
	window->own.mappable = whole_pages(&window->own);
	/* What the caller has asked for comes before what the cache has guessed. */
	if (pin(transport, window, ALL_RIGHTS) == -EDQUOT) {
		uint64_t pinned = transport->pinned_bytes;

		cc_kmod_cache_flush(transport);
		if (transport->pinned_bytes < pinned)
			pin(transport, window, ALL_RIGHTS);
	}
}

bool cc_kmod_window_map(struct cc_transport *transport, struct cc_window_view *view,
			const struct cc_window_part *part)
{
	size_t lead = (uintptr_t)part->address % getpagesize();
	char *mapping = cc_kmod_map(transport->kmod, part->handle, lead + part->size, true);

	view->base = cc_displace(mapping, lead);
	view->size = part->size;
	view->mapped = !!mapping;
	return mapping;
}

void cc_kmod_window_revoke(struct cc_transport *transport, struct cc_window *window)
{
	if (window->own.handle)
		cc_kmod_unpin(transport, span_of(window), window->own.handle);
	window->own.handle = 0;
}

void cc_kmod_window_unpin(struct cc_transport *transport, struct cc_window *window)
{
	cc_kmod_window_revoke(transport, window);
	cc_unmap_views(transport, window);
}
