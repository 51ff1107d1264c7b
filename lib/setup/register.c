// SPDX-License-Identifier: MIT
/* Registering a window: each rank finds its best way into each part. */
#include <errno.h>

#include "collective/header.h"
#include "window/lander.h"
#include "window/windows.h"
#include "channel/tcp/net.h"
#include "channel/shm/shm.h"

_Static_assert(sizeof(struct cc_window_part) <= CC_MAIL_BYTES, "a part must fit beside a header");

static bool maps_by_handle(const struct cc_window_part *part)
{
	return part->handle && !part->publishes;
}

static int barrier(struct cc_comm *comm)
{
	return cc_gather(comm, CC_WINDOW_REGISTER, NULL, NULL, 0);
}

/*
 * One descriptor is in flight at a time on each host, however many ranks there are. With no @part
 * this only keeps in step with the other hosts.
 */
static int map_part(struct cc_comm *comm, struct cc_window *window, unsigned int owner,
		    const struct cc_window_part *part)
{
	struct cc_transport *transport = &comm->transport;
	bool mine = part && owner == transport->rank;
	/* After this, the last owner has withdrawn its part. */
	int err = barrier(comm);

	if (err)
		return err;
	err = mine ? transport->ops->window_publish(transport, window) : 0;
	if (err)
		return cc_fail_here(comm, err);
	err = barrier(comm);
	if (!err && part && !mine) {
		err = transport->ops->window_import(transport, &window->views[owner], part);
		if (err)
			return cc_fail_here(comm, err);
	}
	err = err ?: barrier(comm);
	if (mine)
		transport->ops->window_withdraw(transport);
	return err;
}

/* A part that some rank cannot map leaves the window staged, as one that cannot be pinned does. */
static int map_pinned_parts(struct cc_comm *comm, struct cc_window *window,
			    const struct cc_window_part *parts)
{
	struct cc_transport *transport = &comm->transport;
	bool mapped = true, all_mapped[CC_MAX_RANKS];
	int err;

	for (unsigned int rank = 0; mapped && rank < transport->nranks; rank++)
		if (rank != transport->rank && !cc_is_remote(transport, rank) &&
		    maps_by_handle(&parts[rank]))
			mapped = transport->ops->window_map(transport, &window->views[rank],
							    &parts[rank]);
	err = cc_gather(comm, CC_WINDOW_REGISTER, &mapped, all_mapped, sizeof(mapped));
	window->reachable = !err && !memchr(all_mapped, false, transport->nranks);
	return err;
}

static bool is_one_process(const struct cc_transport *transport)
{
	for (unsigned int rank = 0; rank < transport->nranks; rank++)
		if (!cc_same_process(transport, rank))
			return false;
	return true;
}

static bool is_published(const struct cc_window_part *part)
{
	return part->publishes && part->size;
}

static int map_published_parts(struct cc_comm *comm, struct cc_window *window,
			       const struct cc_window_part *parts)
{
	const struct cc_transport *transport = &comm->transport;
	unsigned int on_host[CC_MAX_RANKS] = {}, owners[CC_MAX_RANKS], nowners = 0, most = 0;
	int err = 0;

	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		unsigned int host = transport->net ? cc_net_host(transport->net, rank) : 0;

		if (!is_published(&parts[rank]))
			continue;
		most = max_size(most, ++on_host[host]);
		if (!cc_is_remote(transport, rank))
			owners[nowners++] = rank;
	}
	for (unsigned int i = 0; !err && i < most; i++)
		err = i < nowners ? map_part(comm, window, owners[i], &parts[owners[i]]) :
				    map_part(comm, window, 0, NULL);
	return err;
}

static int map_parts(struct cc_comm *comm, struct cc_window *window, struct cc_window_part *parts)
{
	struct cc_transport *transport = &comm->transport;
	bool any_pinned = false;
	int err = 0;

	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		window->reachable &= parts[rank].publishes || parts[rank].handle ||
				     !parts[rank].size || parts[rank].is_alone;
		any_pinned |= maps_by_handle(&parts[rank]);
	}
	if (window->reachable && any_pinned)
		err = map_pinned_parts(comm, window, parts);
	if (!window->reachable && any_pinned) {
		transport->ops->window_unpin(transport, window);
		for (unsigned int rank = 0; rank < transport->nranks; rank++)
			parts[rank].handle = 0;
	}
	return err ?: map_published_parts(comm, window, parts);
}

static enum cc_route find_route(const struct cc_comm *comm, const struct cc_window *window,
				unsigned int owner, const struct cc_window_part *part)
{
	const struct cc_window_view *view = &window->views[owner];

	if (cc_is_remote(&comm->transport, owner))
		return part->keyed && comm->transport.net->verbs ? CC_RDMA_WRITTEN : CC_SENT;
	if (view->mapping && maps_by_handle(part))
		return CC_PINNED;
	if (owner == comm->transport.rank || view->mapping || !view->size)
		return CC_MAPPED;
	if (cc_same_process(&comm->transport, owner))
		return CC_ADDRESSED;
	if (comm->cross_memory && part->sees_threads &&
	    cc_remote_is_writable(&comm->extras[owner].process))
		return CC_WRITTEN;
	return CC_RELAYED;
}

/* A rank starts its lander only if some peer has no other way in. */
static int arrange_relays(struct cc_comm *comm, const struct cc_window *window)
{
	uint8_t wanted[CC_MAX_RANKS / 8] = {}, all[CC_MAX_RANKS][sizeof(wanted)];
	unsigned int me = comm->transport.rank;
	int err;

	for (unsigned int rank = 0; rank < comm->transport.nranks; rank++)
		wanted[rank / 8] |= (window->views[rank].route == CC_RELAYED) << rank % 8;
	err = cc_gather(comm, CC_WINDOW_REGISTER, wanted, all, sizeof(wanted));
	for (unsigned int rank = 0; !err && rank < comm->transport.nranks; rank++) {
		if (all[rank][me / 8] >> me % 8 & 1)
			err = cc_lander_start(comm);
		if (err)
			return cc_fail_here(comm, err);
	}
	return err ?: barrier(comm);
}

static int share_window(struct cc_comm *comm, struct cc_window *window)
{
	struct cc_window_part parts[CC_MAX_RANKS];
	struct cc_transport *transport = &comm->transport;
	bool one_process = is_one_process(transport), is_alone = cc_count_local(transport) == 1;
	struct cc_window_part *own = &window->own;
	int err;

	transport->ops->window_hold(transport, window, !one_process && !is_alone);
	/* A card would go on using the old pages of other memory, after MADV_DONTNEED or a trim. */
	if (transport->net && transport->net->verbs && own->size &&
	    cc_shm_is_allocated((struct cc_span){ own->address, own->size }))
		window->region = cc_verbs_register(transport->net->verbs, own->address, own->size,
						   &own->key);
	own->is_alone = is_alone;
	own->sees_threads = !own->publishes && cc_sees_threads();
	own->keyed = !!window->region;
	err = cc_gather(comm, CC_WINDOW_REGISTER, own, parts, sizeof(parts[0]));
	window->reachable = !err;
	if (!err && !one_process)
		err = map_parts(comm, window, parts);
	for (unsigned int rank = 0; !err && rank < transport->nranks; rank++) {
		struct cc_window_view *view = &window->views[rank];

		comm->extras[rank].process = parts[rank].process;
		view->size = parts[rank].size;
		view->slot = parts[rank].slot % CC_MAX_WINDOWS;
		view->key = parts[rank].key;
		view->handle = cc_is_remote(transport, rank) ? 0 : parts[rank].handle;
		if (view->handle)
			view->mark = transport->ops->window_mark(transport, rank, parts[rank].mark);
		view->mappable = parts[rank].mappable;
		view->route = find_route(comm, window, rank, &parts[rank]);
		if (!view->mapping)
			view->base = parts[rank].address;
	}
	return err || window->reachable ? err : arrange_relays(comm, window);
}

int cc_window_register(struct cc_comm *comm, void *buf, size_t size, struct cc_window **made)
{
	struct cc_window *window = cc_window_create(comm, buf, size);
	int err;

	if (!window)
		return cc_fail_here(comm, cc_error(-ENOMEM, "no memory for a window"));
	err = share_window(comm, window);
	if (err)
		cc_window_drop(comm, window);
	else
		*made = window;
	return err;
}
