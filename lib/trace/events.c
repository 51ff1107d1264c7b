// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "trace/events.h"

void cc_trace_begin(struct cc_traced *traced, struct cc_trace *trace, struct cc_trace_event event)
{
	trace->mark = cc_now();
	traced->trace = trace;
	traced->number = trace->operations++;
	traced->with_tasks = READ_ONCE(trace->level);
	for (int plane = 0; plane < CC_TRACE_PLANES; plane++) {
		traced->plane_end[plane] = trace->mark;
		traced->receives_open[plane] = trace->mark;
	}
	event.time = trace->mark;
	event.kind = CC_TRACE_BEGIN;
	event.operation = traced->number;
	cc_trace_add(trace, event);
}

void cc_trace_end(struct cc_traced *traced, struct cc_trace_event event)
{
	event.time = cc_trace_lap(traced).end;
	event.kind = CC_TRACE_END;
	event.operation = traced->number;
	cc_trace_add(traced->trace, event);
}

static __always_inline void add_task(struct cc_traced *traced, struct cc_lap lap,
				     struct cc_trace_route route, struct cc_trace_event event)
{
	event.time = lap.end;
	event.operation = traced->number;
	event.detail = route.plane;
	event.peer = route.peer;
	event.task.span = cc_trace_span(lap.end - lap.start);
	event.task.link = route.link;
	traced->plane_end[route.plane] = lap.end;
	cc_trace_add(traced->trace, event);
}

void cc_trace_data(struct cc_traced *traced, struct cc_lap lap, struct cc_trace_route route,
		   enum cc_trace_kind kind, bool inbound, size_t bytes)
{
	add_task(traced, lap, route,
		 (struct cc_trace_event){ .kind = kind,
					  .task = { .bytes = bytes, .inbound = inbound } });
}

void cc_trace_ring(struct cc_traced *traced, struct cc_lap lap, struct cc_trace_route route,
		   unsigned int doorbell, uint32_t ring)
{
	enum cc_trace_kind kind = route.link >= CC_TRACE_TCP ? CC_TRACE_RDMA_DOORBELL :
							       CC_TRACE_NOTIFY_RECORD;

	add_task(traced, lap, route,
		 (struct cc_trace_event){ .kind = kind,
					  .task = { .ring = ring, .doorbell = doorbell } });
}

void cc_trace_wait(struct cc_traced *traced, uint64_t end, struct cc_trace_route route,
		   unsigned int doorbell, uint32_t ring)
{
	uint32_t open = cc_trace_span(end - traced->receives_open[route.plane]);

	add_task(traced, (struct cc_lap){ traced->plane_end[route.plane], end }, route,
		 (struct cc_trace_event){
			 .kind = CC_TRACE_NOTIFY_WAIT,
			 .task = { .ring = ring, .open = open, .doorbell = doorbell } });
}

void cc_trace_failure(struct cc_trace *trace, const char *text)
{
	if (!*trace->header->failure)
		snprintf(trace->header->failure, sizeof(trace->header->failure), "%s", text);
}
