// SPDX-License-Identifier: MIT
/* Windows, and the memory that peers can map. */
#include <stdlib.h>

#include "api/comm.h"
#include "exec/header.h"
#include "transport/shm.h"

_Static_assert(sizeof(struct cc_window_part) <= CC_MAIL_BYTES, "a part must fit beside a header");

int collcomm_mem_alloc(void **ptr, size_t size)
{
	int err;

	if (!ptr)
		return cc_report(__func__, cc_error(-EINVAL, "ptr is NULL"));
	*ptr = NULL;
	err = size ? cc_shm_alloc(ptr, size) : 0;
	return err ? cc_report(__func__, err) : 0;
}

int collcomm_mem_free(void *ptr)
{
	int err = ptr ? cc_shm_free(ptr) : 0;

	return err ? cc_report(__func__, err) : 0;
}

const struct cc_window *cc_find_window(struct collcomm_comm *comm, const void *buf, size_t size)
{
	struct cc_transport *transport = &comm->engine.transport;
	struct collcomm_window *handle;

	TAILQ_FOREACH(handle, &comm->windows, link) {
		struct cc_window *window = &handle->window;
		const struct cc_window_view *own = &window->views[transport->rank];

		if (!window->reachable ||
		    !cc_fits((uintptr_t)buf - (uintptr_t)own->base, size, own->size))
			continue;
		/* Peers would work on pages that the caller no longer sees. */
		if (window->mark && READ_ONCE(*window->mark))
			window->reachable = transport->ops->window_verify(transport, window);
		if (window->reachable)
			return window;
	}
	return NULL;
}

void cc_drop_window(struct collcomm_comm *comm, struct collcomm_window *window)
{
	struct cc_transport *transport = &comm->engine.transport;

	if (transport->process == cc_process_token) {
		cc_abort_if_unfinished(&comm->engine);
		cc_await_sibling_threads(&comm->engine);
	}
	TAILQ_REMOVE(&comm->windows, window, link);
	comm->nwindows--;
	transport->ops->window_release(transport, &window->window);
	free(window);
}

static int barrier(struct cc_engine *engine)
{
	return cc_gather(engine, CC_WINDOW_REGISTER, NULL, NULL, 0);
}

/* One descriptor is in flight at a time, however many ranks there are. */
static int map_part(struct cc_engine *engine, struct cc_window *window, unsigned int owner,
		    const struct cc_window_part *part)
{
	struct cc_transport *transport = &engine->transport;
	bool mine = owner == transport->rank;
	/* After this, the last owner has withdrawn its part. */
	int err = barrier(engine);

	if (err)
		return err;
	err = mine ? transport->ops->window_publish(transport, window) : 0;
	if (err)
		return cc_fail_here(engine, err);
	err = barrier(engine);
	if (!err && !mine) {
		err = transport->ops->window_import(transport, &window->views[owner], part);
		if (err)
			return cc_fail_here(engine, err);
	}
	err = err ?: barrier(engine);
	if (mine)
		transport->ops->window_withdraw(transport);
	return err;
}

/* A part that some rank cannot map leaves the window staged, as one that cannot be pinned does. */
static int map_pinned_parts(struct cc_engine *engine, struct cc_window *window,
			    const struct cc_window_part *parts)
{
	struct cc_transport *transport = &engine->transport;
	bool mapped = true, all_mapped[CC_MAX_RANKS];
	int err;

	for (unsigned int rank = 0; mapped && rank < transport->nranks; rank++)
		if (rank != transport->rank && parts[rank].handle)
			mapped = transport->ops->window_map(transport, &window->views[rank],
							    &parts[rank]);
	err = cc_gather(engine, CC_WINDOW_REGISTER, &mapped, all_mapped, sizeof(mapped));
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

static int share_window(struct cc_engine *engine, struct cc_window *window)
{
	struct cc_window_part parts[CC_MAX_RANKS];
	struct cc_transport *transport = &engine->transport;
	bool one_process = is_one_process(transport), any_pinned = false;
	int err;

	transport->ops->window_hold(transport, window, !one_process);
	err = cc_gather(engine, CC_WINDOW_REGISTER, &window->own, parts, sizeof(parts[0]));
	if (err)
		return err;
	window->reachable = true;
	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		const struct cc_window_part *part = &parts[rank];

		window->views[rank].size = part->size;
		if (one_process || rank == transport->rank)
			window->views[rank].base = part->address;
		window->reachable &= one_process || part->publishes || part->handle || !part->size;
		any_pinned |= !!part->handle;
	}
	if (window->reachable && any_pinned)
		err = map_pinned_parts(engine, window, parts);
	if (!window->reachable && any_pinned)
		transport->ops->window_unpin(transport, window);
	for (unsigned int rank = 0; !err && window->reachable && rank < transport->nranks; rank++)
		if (parts[rank].publishes && parts[rank].size)
			err = map_part(engine, window, rank, &parts[rank]);
	return err;
}

static int check_registration(const struct collcomm_comm *comm, const void *buf, size_t size,
			      struct collcomm_window **window, unsigned int flags)
{
	if (!window)
		return cc_error(-EINVAL, "window is NULL");
	if (flags & ~COLLCOMM_WINDOW_SYMMETRIC)
		return cc_error(-EINVAL, "flags is %#x; it must be 0 or COLLCOMM_WINDOW_SYMMETRIC",
				flags);
	if (size && !buf)
		return cc_error(-EINVAL, "buf is NULL");
	if (size > PTRDIFF_MAX || (uintptr_t)buf + size < (uintptr_t)buf)
		return cc_error(-EINVAL, "buf runs past the end of memory");
	if (comm->nwindows == CC_MAX_WINDOWS)
		return cc_error(-EINVAL, "the communicator has %d windows already; deregister some",
				CC_MAX_WINDOWS);
	return 0;
}

static int register_window(struct collcomm_comm *comm, void *buf, size_t size,
			   struct collcomm_window **made)
{
	struct cc_engine *engine = &comm->engine;
	struct collcomm_window *window =
		calloc(1, sizeof(*window) + engine->transport.nranks * sizeof(window->views[0]));
	int err;

	if (!window)
		return cc_fail_here(engine, cc_error(-ENOMEM, "no memory for a window"));
	window->window = (struct cc_window){ .id = ++comm->registrations,
					     .own = { .address = buf, .size = size },
					     .views = window->views };
	TAILQ_INSERT_TAIL(&comm->windows, window, link);
	comm->nwindows++;
	err = share_window(engine, &window->window);
	if (err) {
		cc_drop_window(comm, window);
		return err;
	}
	cc_end_turn(engine);
	*made = window;
	return 0;
}

int collcomm_window_register(struct collcomm_comm *comm, void *buf, size_t size,
			     struct collcomm_window **window, unsigned int flags)
{
	int err = cc_check_working(comm);

	if (window)
		*window = NULL;
	if (err)
		return cc_report(__func__, err);
	err = check_registration(comm, buf, size, window, flags);
	if (err)
		cc_refuse_turn(&comm->engine,
			       &(struct cc_signature){ .what = cc_what(CC_WINDOW_REGISTER, 0, 0),
						       .turn = comm->engine.turn });
	else
		err = register_window(comm, buf, size, window);
	return err ? cc_report(__func__, err) : 0;
}

int collcomm_window_deregister(struct collcomm_comm *comm, struct collcomm_window *window)
{
	struct collcomm_window *known;

	if (!comm)
		return cc_report(__func__, cc_check_comm(comm));
	TAILQ_FOREACH(known, &comm->windows, link) {
		if (known == window) {
			cc_drop_window(comm, window);
			return 0;
		}
	}
	cc_explain("the window is not one of this communicator's, or was deregistered");
	return cc_report(__func__, -EINVAL);
}
