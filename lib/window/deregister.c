// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/process.h"
#include "channel/verbs/verbs.h"
#include "window/deregister.h"
#include "window/offload.h"
#include "window/revoke.h"
#include "window/windows.h"

static int take_back_pinned(struct cc_comm *comm, struct cc_window *window)
{
	struct cc_transport *transport = &comm->transport;
	char text[CC_ERROR_MAX];
	int err;

	if (!transport->ops->window_revoke)
		return 0;
	transport->ops->window_revoke(transport, window);
	err = cc_check_engines(comm);
	if (!err)
		return 0;
	snprintf(text, sizeof(text), "a DMA engine is stuck in a window that rank %u has closed",
		 transport->rank);
	cc_post_lost_put(transport, -EIO, text);
	return err;
}

static int close_window(struct cc_comm *comm, struct cc_window *window)
{
	int err;

	if (comm->transport.process != cc_process_token)
		return 0;
	window->reachable = false;
	cc_await_sibling_threads(comm);
	err = cc_revoke_window(comm, window);
	return take_back_pinned(comm, window) ?: err;
}

static void free_window(struct cc_comm *comm, struct cc_window *window)
{
	struct cc_transport *transport = &comm->transport;

	cc_windows_lock(comm);
	comm->windows.slots[window->own.slot] = NULL;
	cc_windows_unlock(comm);
	TAILQ_REMOVE(&comm->windows.list, window, link);
	comm->windows.count--;
	if (window->region)
		cc_verbs_deregister(window->region, transport->process != cc_process_token);
	transport->ops->window_release(transport, window);
	free(window);
}

int cc_window_deregister(struct cc_comm *comm, struct cc_window *window)
{
	int err = close_window(comm, window);

	if (!err)
		free_window(comm, window);
	return err;
}

int cc_window_drop(struct cc_comm *comm, struct cc_window *window)
{
	int err = close_window(comm, window);

	free_window(comm, window);
	return err;
}
