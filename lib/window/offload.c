// SPDX-License-Identifier: MIT
#include <errno.h>

#include "base/process.h"
#include "comm/wait.h"
#include "window/offload.h"
#include "window/windows.h"

bool cc_offload_hold(struct cc_comm *comm, struct cc_pinned *pinned, struct cc_span span)
{
	struct cc_transport *transport = &comm->transport;
	const struct cc_window *window = cc_window_round(comm, span);

	if (window && window->own.handle) {
		*pinned = (struct cc_pinned){ window->own.handle,
					      .span = { window->own.address, window->own.size } };
		return true;
	}
	*pinned = (struct cc_pinned){ .span = span };
	pinned->temporary = transport->ops->pin(transport, pinned);
	return pinned->temporary;
}

void cc_offload_release(struct cc_comm *comm, struct cc_pinned *pinned)
{
	if (pinned->temporary)
		comm->transport.ops->unpin(&comm->transport, pinned);
	*pinned = (struct cc_pinned){};
}

bool cc_offload_start(struct cc_comm *comm, struct cc_copy *copy,
		      const struct cc_obstacles *obstacles)
{
	struct cc_transport *transport = &comm->transport;

	copy->started = cc_is_traced(comm->traced) ? cc_trace_lap(comm->traced).end : 0;
	return transport->has_engine &&
	       transport->ops->copy_start(transport, copy, obstacles->timeout_ms);
}

int cc_offload_step(struct cc_comm *comm, const struct cc_copy *copy,
		    struct cc_obstacles *obstacles)
{
	switch (copy->result) {
	case CC_COPY_PENDING:
		return cc_block_on_engines(comm, obstacles);
	case 0:
		return 0;
	/* A late piece may still land, so nothing that follows could be trusted. */
	case -ETIMEDOUT:
	case -ECANCELED:
	case -EIO:
		return cc_fail_here(comm,
				    cc_error(copy->result == -ETIMEDOUT ? -ETIMEDOUT : -EIO,
					     "a DMA engine %s a copy of %zu bytes; see the kernel's log",
					     copy->result == -EIO ? "failed in" : "did not finish",
					     copy->bytes));
	default:
		return CC_DECLINED;
	}
}

int cc_offload_cancel(struct cc_comm *comm, int err)
{
	struct cc_transport *transport = &comm->transport;

	if (!transport->ops->copy_cancel || transport->ops->copy_cancel(transport))
		return err;
	return cc_error(-EBUSY,
			"a DMA engine could not be stopped, and may still write this call's buffers; keep them. The call failed because %s",
			cc_error_text());
}

int cc_check_engines(struct cc_comm *comm)
{
	struct cc_transport *transport = &comm->transport;

	if (!transport->ops->engine_holds || transport->process != cc_process_token ||
	    !transport->ops->engine_holds(transport))
		return 0;
	return cc_error(-EBUSY,
			"a DMA engine could not be stopped, and may still write this rank's memory; keep that, and see the kernel's log");
}

void cc_offload_end(struct cc_comm *comm, const struct cc_copy *copy)
{
	comm->transport.ops->copy_end(&comm->transport, copy);
	if (copy->result)
		return;
	cc_tally(comm->counters.engine_bytes, copy->bytes);
	cc_tally(comm->counters.engine_copies, 1);
	if (cc_is_traced(comm->traced))
		cc_record_offloaded(comm, copy, true);
}
