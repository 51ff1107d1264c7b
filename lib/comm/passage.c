// SPDX-License-Identifier: MIT
#include "comm/passage.h"
#include "comm/wait.h"
#include "channel/shm/ring.h"

void cc_record_transfers(struct cc_comm *comm, unsigned int stream,
			 const struct cc_passage *passages, unsigned int count)
{
	unsigned int plane = stream == CC_MESSAGE_STREAM ? 0 : stream;
	unsigned int doorbell = stream == CC_MESSAGE_STREAM ? CC_TRACE_BELL_MESSAGE :
							      CC_TRACE_BELL_STREAM + plane;
	const struct cc_passage *passage, *end = passages + count;
	struct cc_traced *traced = comm->traced;
	struct cc_lap lap = cc_trace_lap(traced);

	for (passage = passages; passage < end; passage++) {
		struct cc_trace_route route = cc_route_over(passage->wire, plane);

		if (!passage->receives && passage->bytes)
			cc_trace_data(traced, lap, route, CC_TRACE_RDMA_PAYLOAD, false,
				      passage->bytes);
		if (!passage->receives && passage->ends)
			cc_trace_ring(traced, lap, route, doorbell,
				      comm->streamed[route.peer][false][stream]);
	}
	for (passage = passages; passage < end; passage++)
		if (passage->receives && passage->ends)
			cc_trace_wait(traced, lap.end, cc_route_over(passage->wire, plane),
				      doorbell, comm->streamed[passage->wire->peer][true][stream]);
}

static void record_sight(struct cc_comm *comm, unsigned int plane, unsigned int peer, uint32_t sent)
{
	uint32_t *seen = &comm->streamed[peer][true][plane];
	uint64_t now = cc_trace_lap(comm->traced).end;

	if (sent != *seen)
		cc_trace_wait(comm->traced, now, cc_route_to(comm, plane, peer),
			      CC_TRACE_BELL_STREAM + plane, sent);
	*seen = sent;
}

bool cc_record_ring_look(struct cc_comm *comm, unsigned int plane, unsigned int peer, bool receives)
{
	const struct cc_transport *transport = &comm->transport;
	uint32_t sent;

	if (!receives) {
		cc_trace_mark(comm->traced);
		return true;
	}
	sent = cc_rung(cc_ring_count(transport, peer, transport->rank, plane, false));
	if (sent == *cc_ring_count(transport, transport->rank, peer, plane, true))
		return false;
	record_sight(comm, plane, peer, sent);
	return true;
}

void cc_record_ring_move(struct cc_comm *comm, unsigned int plane, unsigned int peer, bool receives,
			 size_t bytes)
{
	unsigned int me = comm->transport.rank;
	uint32_t count = *cc_ring_count(&comm->transport, me, peer, plane, receives);
	struct cc_lap lap = cc_trace_lap(comm->traced);

	if (bytes)
		cc_trace_data(comm->traced, lap, cc_route_to(comm, plane, receives ? peer : me),
			      CC_TRACE_MEMCPY, receives, bytes);
	if (!receives)
		cc_trace_ring(comm->traced, lap, cc_route_to(comm, plane, peer),
			      CC_TRACE_BELL_STREAM + plane, count);
	/* More had come since the look. */
	else if (!cc_reached(comm->streamed[peer][true][plane], count))
		record_sight(comm, plane, peer, count);
}
