// SPDX-License-Identifier: MIT
#include "comm/passage.h"
#include "comm/wait.h"

void cc_record_transfers(struct cc_comm *comm, enum cc_stream_kind kind,
			 const struct cc_passage *passages, unsigned int count)
{
	unsigned int plane = kind == CC_MESSAGE_STREAM ? 0 : kind;
	unsigned int doorbell = kind == CC_MESSAGE_STREAM ? CC_TRACE_BELL_MESSAGE :
							    CC_TRACE_BELL_STREAM + plane;
	const struct cc_passage *passage, *end = passages + count;
	struct cc_traced *traced = comm->traced;
	struct cc_lap lap = cc_trace_lap(traced);

	for (passage = passages; passage < end; passage++) {
		struct cc_trace_route route = cc_route_over(passage->stream, plane);

		if (!passage->receives && passage->bytes)
			cc_trace_data(traced, lap, route, CC_TRACE_RDMA_PAYLOAD, false,
				      passage->bytes);
		if (!passage->receives && passage->ends)
			cc_trace_ring(traced, lap, route, doorbell,
				      comm->streamed[route.peer][false][kind]);
	}
	for (passage = passages; passage < end; passage++)
		if (passage->receives && passage->ends)
			cc_trace_wait(traced, lap.end, cc_route_over(passage->stream, plane),
				      doorbell, comm->streamed[passage->stream->peer][true][kind]);
}
