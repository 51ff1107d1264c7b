// SPDX-License-Identifier: MIT
/*
 * The call is queued with a copy of its input, on a stream of the communicator's own. So the worker
 * takes it on while the caller does other things, and any later collective follows it.
 */
#include "api/early.h"
#include "collective/fused.h"

static int queue_call(struct collcomm_comm *comm, const struct cc_call *call, size_t bytes)
{
	struct collcomm_stream *stream = comm->early_stream ?: cc_stream_create();
	uint64_t limit = comm->config.early_returns;
	struct cc_operation *operation;
	int err;

	if (!stream)
		return cc_fail_here(&comm->core, cc_error(-ENOMEM, "no memory for a stream"));
	comm->early_stream = stream;
	if (stream->queued >= limit)
		cc_stream_await(stream, stream->queued - limit + 1);
	err = cc_check_any_failure(&comm->core) ?:
		      cc_operation_make(&operation, comm, CC_OP_COLLECTIVE, stream, bytes);
	if (err)
		return err;
	operation->call = *call;
	operation->call.buffer[CC_IN] = operation->extra;
	operation->call.buffer[CC_OUT] = operation->extra;
	if (bytes)
		memcpy(operation->extra, call->buffer[CC_IN], bytes);
	return cc_operation_submit(operation);
}

/* In a loop of calls the peers come within microseconds, and the worker need not wake. */
static bool peers_have_come(const struct cc_comm *comm)
{
	const struct cc_slot_pair *pairs = comm->executor->slots.planes->pairs;
	unsigned int peer = 0;
	uint32_t seen;

	for (int polls = 0; peer < comm->transport.nranks && polls < CC_QUICK_POLLS;) {
		if (peer == comm->transport.rank || cc_poll(&pairs[peer], &seen)) {
			peer++;
		} else {
			cpu_relax();
			polls++;
		}
	}
	return peer == comm->transport.nranks;
}

int cc_return_early(struct collcomm_comm *comm, struct cc_call *call)
{
	size_t bytes = call->count << call->shift[CC_IN];
	struct cc_fused fused = { &comm->core, call, call->shape, bytes, bytes <= CC_INLINE_BYTES };

	if (cc_runs_alone(comm, NULL) && cc_may_fuse(&comm->core, call, call->shape)) {
		call->signature.turn = comm->core.turn;
		cc_post_fused(fused);
		if (peers_have_come(&comm->core))
			return cc_finish_fused(fused);
		call->posted = true;
	}
	if (bytes && call->shape.pattern == CC_PATTERN_BROADCAST &&
	    call->buffer[CC_OUT] != call->buffer[CC_IN])
		memcpy(call->buffer[CC_OUT], call->buffer[CC_IN], bytes);
	return queue_call(comm, call, bytes);
}
