// SPDX-License-Identifier: MIT
#include "api/entry.h"

static int transfer(void *data, size_t count, unsigned int dtype, int peer, bool receives,
		    struct collcomm_comm *comm, struct collcomm_stream *stream)
{
	struct cc_message message = { data, count, peer, dtype, receives, .offloads = stream };
	struct cc_operation *operation;
	int err = cc_check_entry(comm);

	if (unlikely(err))
		return err;
	if (unlikely(cc_check_stream(stream) || cc_check_elements(count, dtype) ||
		     cc_check_index("peer", peer, comm->core.transport.nranks) ||
		     cc_check_buffer(receives ? "recv" : "send", data, count,
				     cc_dtype_shift(dtype))))
		return -EINVAL;
	err = cc_open_link(&comm->core, peer);
	if (unlikely(err))
		return err;
	if (cc_runs_alone(comm, stream))
		return cc_message_execute(&comm->core, &message);
	err = cc_operation_make(&operation, comm, CC_OP_MESSAGE, stream, 0);
	if (unlikely(err))
		return err;
	operation->message = message;
	return cc_operation_submit(operation);
}

int collcomm_send(const void *send, size_t count, enum collcomm_dtype dtype, int peer,
		  struct collcomm_comm *comm, struct collcomm_stream *stream)
{
	return cc_conclude(__func__,
			   transfer((void *)send, count, dtype, peer, false, comm, stream));
}

int collcomm_recv(void *recv, size_t count, enum collcomm_dtype dtype, int peer,
		  struct collcomm_comm *comm, struct collcomm_stream *stream)
{
	return cc_conclude(__func__, transfer(recv, count, dtype, peer, true, comm, stream));
}
