// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/clock.h"
#include "base/process.h"
#include "exec/failure.h"
#include "exec/lander.h"
#include "exec/windows.h"
#include "transport/verbs.h"

/* For a visitor in another process, which may have been stopped. One piece takes milliseconds. */
#define VISIT_PATIENCE CC_SEC

struct cc_window *cc_window_create(struct cc_engine *engine, void *buf, size_t size)
{
	static uintptr_t names;
	struct cc_windows *windows = &engine->windows;
	struct cc_window *window;
	size_t slot = 0;

	cc_lander_exclude(engine);
	if (!windows->slots)
		windows->slots = calloc(CC_MAX_WINDOWS, sizeof(struct cc_window *));
	cc_lander_admit(engine);
	window = calloc(1, sizeof(*window) + engine->transport.nranks * sizeof(window->views[0]));
	if (!windows->slots || !window) {
		free(window);
		return NULL;
	}
	while (windows->slots[slot])
		slot++;
	window->id = ++windows->registrations;
	window->name = __atomic_add_fetch(&names, CC_MAX_WINDOWS, __ATOMIC_RELAXED) + slot;
	window->own =
		(struct cc_window_part){ buf, size, .slot = slot, .process = cc_remote_self() };
	TAILQ_INSERT_TAIL(&windows->list, window, link);
	windows->count++;
	cc_lander_exclude(engine);
	windows->slots[slot] = window;
	cc_lander_admit(engine);
	WRITE_ONCE(*cc_window_flag(engine, engine->transport.rank, slot), cc_window_tag(window));
	return window;
}

static bool is_visiting(const struct cc_member *member, uint64_t mark)
{
	/* Pairs with the release in cc_end_visit(). */
	return smp_load_acquire(&member->visiting) == mark && cc_presence(member) == CC_PRESENT;
}

static void close_to_peers(struct cc_engine *engine, const struct cc_window *window)
{
	struct cc_transport *transport = &engine->transport;
	uint64_t mark = cc_visit_mark(window, transport->rank), start = cc_run_time();

	WRITE_ONCE(*cc_window_flag(engine, transport->rank, window->own.slot), 0);
	/* Before their marks are read. Pairs with the barriers in cc_visit() and accept_offer(). */
	smp_mb();
	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		bool sibling;

		if (cc_is_remote(transport, rank))
			continue;
		sibling = cc_presence(cc_member(transport, rank)) == CC_PRESENT &&
			  cc_same_process(transport, rank);
		while (rank != transport->rank && is_visiting(cc_member(transport, rank), mark) &&
		       (sibling || cc_run_time() - start < VISIT_PATIENCE)) {
			cc_nap(100 * CC_USEC);
			transport->ops->probe(transport);
		}
	}
}

void cc_window_drop(struct cc_engine *engine, struct cc_window *window)
{
	struct cc_transport *transport = &engine->transport;

	if (transport->process == cc_process_token) {
		cc_await_sibling_threads(engine);
		close_to_peers(engine, window);
	}
	cc_lander_exclude(engine);
	engine->windows.slots[window->own.slot] = NULL;
	cc_lander_admit(engine);
	TAILQ_REMOVE(&engine->windows.list, window, link);
	engine->windows.count--;
	if (window->region)
		cc_verbs_deregister(window->region, transport->process != cc_process_token);
	transport->ops->window_release(transport, window);
	free(window);
}

const struct cc_window *cc_window_by_id(const struct cc_engine *engine, uint64_t id)
{
	const struct cc_window *window;

	TAILQ_FOREACH(window, &engine->windows.list, link)
		if (window->id == id)
			return window;
	return NULL;
}

const struct cc_window *cc_window_round(struct cc_engine *engine, struct cc_span span)
{
	struct cc_transport *transport = &engine->transport;
	struct cc_window *window;

	TAILQ_FOREACH(window, &engine->windows.list, link) {
		if (!window->reachable ||
		    !cc_fits((uintptr_t)span.start - (uintptr_t)window->own.address, span.size,
			     window->own.size))
			continue;
		/* Peers would work on pages that the caller no longer sees. */
		if (window->mark && READ_ONCE(*window->mark))
			window->reachable = transport->ops->window_verify(transport, window);
		if (window->reachable)
			return window;
	}
	return NULL;
}
