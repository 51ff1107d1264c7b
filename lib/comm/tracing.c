// SPDX-License-Identifier: MIT
#include "collective/fused.h"
#include "collective/run.h"
#include "channel/tcp/net.h"

struct cc_trace_route cc_route_to(const struct cc_comm *comm, unsigned int plane, unsigned int peer)
{
	const struct cc_transport *transport = &comm->transport;
	enum cc_trace_link link = transport->kmod ? CC_TRACE_KMOD : CC_TRACE_SHM;

	if (cc_is_remote(transport, peer))
		link = transport->net->verbs ? CC_TRACE_VERBS : CC_TRACE_TCP;
	return (struct cc_trace_route){ plane, peer == transport->rank ? CC_TRACE_LOCAL : link,
					peer };
}

struct cc_trace_route cc_route_over(const struct cc_wire *wire, unsigned int plane)
{
	return (struct cc_trace_route){ plane, wire->pair ? CC_TRACE_VERBS : CC_TRACE_TCP,
					wire->peer };
}

void cc_record_copy(struct cc_comm *comm, unsigned int peer, bool inbound, size_t bytes)
{
	if (bytes)
		cc_trace_data(comm->traced, cc_trace_lap(comm->traced), cc_route_to(comm, 0, peer),
			      CC_TRACE_MEMCPY, inbound, bytes);
}

void cc_record_ring(struct cc_comm *comm, unsigned int peer, unsigned int doorbell, uint32_t ring)
{
	cc_trace_ring(comm->traced, cc_trace_lap(comm->traced), cc_route_to(comm, 0, peer),
		      doorbell, ring);
}

void cc_record_wait(struct cc_comm *comm, unsigned int peer, unsigned int doorbell, uint32_t ring)
{
	cc_trace_wait(comm->traced, cc_trace_lap(comm->traced).end, cc_route_to(comm, 0, peer),
		      doorbell, ring);
}

void cc_record_offloaded(struct cc_comm *comm, const struct cc_copy *copy, bool by_engine)
{
	bool inbound = copy->owner != comm->transport.rank;
	struct cc_trace_route route = cc_route_to(comm, 0, inbound ? copy->owner : copy->peer);
	struct cc_lap lap = cc_trace_lap(comm->traced);

	if (by_engine) {
		lap.start = copy->started;
		route.link = CC_TRACE_ENGINE;
	}
	if (copy->bytes)
		cc_trace_data(comm->traced, lap, route, CC_TRACE_MEMCPY, inbound, copy->bytes);
	if (copy->bell)
		cc_trace_ring(comm->traced, lap, route, copy->doorbell, copy->ring);
}

void cc_record_headers_posted(struct cc_comm *comm, size_t bytes)
{
	struct cc_lap lap = cc_trace_lap(comm->traced);
	unsigned int me = comm->transport.rank;

	if (bytes)
		cc_trace_data(comm->traced, lap, cc_route_to(comm, 0, me), CC_TRACE_MEMCPY, false,
			      bytes);
	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++)
		if (peer != me)
			cc_trace_ring(comm->traced, lap, cc_route_to(comm, 0, peer),
				      CC_TRACE_BELL_HEADER, comm->stamp);
}

void cc_record_headers_seen(struct cc_comm *comm, unsigned int first, unsigned int end)
{
	uint64_t now = 0;

	for (unsigned int peer = first; peer < end; peer++) {
		if (peer == comm->transport.rank)
			continue;
		now = now ?: cc_trace_lap(comm->traced).end;
		cc_trace_wait(comm->traced, now, cc_route_to(comm, 0, peer), CC_TRACE_BELL_HEADER,
			      comm->stamp);
	}
}

/* The copies into the headers, and the rank's copy to itself, are in the stores that ring. */
void cc_record_fused_start(struct cc_run *run)
{
	struct cc_fused fused = cc_fused_of(run);
	unsigned int me = run->comm->transport.rank;
	size_t count = 0;

	for (unsigned int peer = 0; peer < run->comm->transport.nranks; peer++)
		if (cc_flows(fused.shape, me, peer) &&
		    (peer != me || !cc_has(fused.shape, CC_FOLDS)))
			count += cc_fused_block(fused, CC_IN, peer).count;
	cc_record_headers_posted(run->comm, count << run->call->shift[CC_IN]);
}

void cc_record_fused_end(struct cc_run *run)
{
	struct cc_comm *comm = run->comm;
	struct cc_fused fused = cc_fused_of(run);
	bool folds = cc_has(fused.shape, CC_FOLDS);
	struct cc_lap lap = cc_trace_lap(comm->traced);

	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++) {
		size_t bytes = cc_fused_bytes_from(fused, peer);
		bool inbound = peer != comm->transport.rank;

		if (bytes && (inbound || (folds && comm->transport.nranks == 1)))
			cc_trace_data(comm->traced, lap, cc_route_to(comm, 0, peer),
				      folds ? CC_TRACE_REDUCE_INLINE : CC_TRACE_MEMCPY, inbound,
				      bytes);
	}
}

void cc_record_plan_rings(struct cc_run *run, unsigned int plane, const struct cc_task *task)
{
	const struct cc_place *peers = run->plan->places + task->first;
	struct cc_comm *comm = run->comm;
	struct cc_lap lap = cc_trace_lap(comm->traced);

	for (unsigned int i = 0; i < task->nsrc; i++)
		cc_trace_ring(comm->traced, lap, cc_route_to(comm, plane, peers[i].rank),
			      CC_TRACE_BELL_PLANE + plane, comm->peers[peers[i].rank].rung[plane]);
}

void cc_record_plan_wait(struct cc_run *run, unsigned int plane, unsigned int peer)
{
	struct cc_comm *comm = run->comm;

	cc_trace_wait(comm->traced, cc_trace_lap(comm->traced).end, cc_route_to(comm, plane, peer),
		      CC_TRACE_BELL_PLANE + plane, comm->peers[peer].consumed[plane]);
}

void cc_record_plan_move(struct cc_run *run, unsigned int plane, const struct cc_task *task,
			 size_t source_bytes, size_t result_bytes)
{
	enum cc_trace_kind kind = task->kind == CC_MEMCPY ? CC_TRACE_MEMCPY :
							    CC_TRACE_REDUCE_INLINE;
	const struct cc_place *places = run->plan->places + task->first;
	struct cc_comm *comm = run->comm;
	struct cc_lap lap = cc_trace_lap(comm->traced);

	if (!task->ncrossing)
		cc_trace_data(comm->traced, lap, cc_route_to(comm, plane, run->plan->rank), kind,
			      false, result_bytes);
	for (unsigned int i = 0; task->ncrossing && i < task->nsrc + task->ndst; i++)
		if (places[i].crossing)
			cc_trace_data(comm->traced, lap,
				      cc_route_to(comm, plane,
						  cc_crossing_peer(run->plan, task, places[i])),
				      kind, i < task->nsrc,
				      i < task->nsrc ? source_bytes : result_bytes);
}
