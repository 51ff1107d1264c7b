// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>

#include "comm/wait.h"
#include "message/description.h"

int cc_fail_mismatch(struct cc_comm *comm, const struct cc_message *message, uint64_t count,
		     unsigned int dtype)
{
	cc_explain("ranks disagree about a message: rank %u called send(count %" PRIu64
		   ", %s), but rank %u called recv(count %zu, %s); a pair's calls match in order",
		   message->peer, count, cc_dtype_name(dtype), comm->transport.rank, message->count,
		   cc_dtype_name(message->dtype));
	return cc_fail(comm, -EPROTO);
}
