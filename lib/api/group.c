// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "api/group.h"
#include "collective/turn.h"
#include "stream/launch.h"

#define MAX_GROUP_DEPTH 1024
#define MAX_GROUP_OPERATIONS 65536

__thread unsigned int cc_group_depth;

static __thread struct group {
	struct cc_operation *first;
	struct cc_operation *last;
	unsigned int count;
	int error; /* the first that a call in it returned */
	struct cc_saved_error cause;
} group;

int cc_check_may_block(void)
{
	if (cc_group_depth)
		return cc_error(-EINVAL, "this cannot be called in a group; end the group first");
	return cc_check_not_in_callback();
}

int cc_reject(const char *function, int err)
{
	cc_report(function, err);
	if (cc_group_depth && !cc_in_callback && !group.error) {
		group.error = err;
		group.cause = cc_save_error();
	}
	return err;
}

static int make(struct cc_operation **made, struct cc_queue *queue, bool has_stream,
		size_t extra_bytes)
{
	int err = has_stream ? cc_proxy_start(queue) : 0;
	void *extra;

	if (err)
		return err;
	if (has_stream)
		cc_queue_await_room(queue);
	extra = extra_bytes ? malloc(extra_bytes) : NULL;
	*made = extra || !extra_bytes ? cc_queue_allocate(queue) : NULL;
	if (!*made) {
		free(extra);
		return cc_error(-ENOMEM, "no memory to queue an operation");
	}
	(*made)->extra = extra;
	return 0;
}

int cc_operation_make(struct cc_operation **made, struct collcomm_comm *comm,
		      enum cc_operation_kind kind, struct collcomm_stream *stream,
		      size_t extra_bytes)
{
	int err;

	if (unlikely(cc_group_depth && group.count >= MAX_GROUP_OPERATIONS &&
		     kind != CC_OP_REFUSAL))
		return cc_error(-EINVAL, "the group has %d operations already; end it first",
				MAX_GROUP_OPERATIONS);
	err = make(made, &comm->queue, stream, extra_bytes);
	if (unlikely(err))
		return cc_negative(cc_fail_here(&comm->core, err));
	(*made)->next = NULL;
	(*made)->queue = &comm->queue;
	(*made)->stream = stream;
	(*made)->trace = kind == CC_OP_DEREGISTER ? NULL : comm->trace;
	(*made)->kind = kind;
	(*made)->timeout_ms = comm->core.timeout_ms;
	return 0;
}

int cc_operation_submit(struct cc_operation *operation)
{
	if (cc_group_depth) {
		*(group.first ? &group.last->next : &group.first) = operation;
		group.last = operation;
		group.count++;
		return 0;
	}
	if (!operation->stream)
		return cc_launch(operation);
	operation->ticket = cc_stream_ticket(operation->stream);
	cc_proxy_submit(operation->queue, operation, operation, 1);
	return 0;
}

int cc_refuse(const char *function, int err, struct collcomm_comm *comm,
	      struct cc_signature signature)
{
	struct cc_operation *refusal;

	cc_reject(function, err);
	if (cc_runs_alone(comm, NULL)) {
		signature.turn = comm->core.turn;
		cc_refuse_turn(&comm->core, &signature);
	} else if (!cc_operation_make(&refusal, comm, CC_OP_REFUSAL, NULL, 0)) {
		refusal->call.signature = signature;
		cc_operation_submit(refusal);
	}
	return err;
}

int collcomm_group_start(void)
{
	int err = cc_check_not_in_callback();

	if (!err && cc_group_depth == MAX_GROUP_DEPTH)
		err = cc_error(-EINVAL, "groups nest at most %d deep", MAX_GROUP_DEPTH);
	if (err)
		return cc_report(__func__, err);
	cc_group_depth++;
	return 0;
}

/* A child that was forked in a group finds its parent's operations there. */
static int launch_own(struct cc_operation *operation)
{
	struct cc_operation *own = NULL, **last = &own;
	bool inherited = false;
	int err;

	for (; operation; operation = operation->next) {
		if (operation->queue->comm->transport.process != cc_process_token) {
			inherited = true;
			continue;
		}
		*last = operation;
		last = &operation->next;
	}
	*last = NULL;
	err = own ? cc_launch(own) : 0;
	if (inherited)
		return cc_error(-EINVAL,
				"the group was begun by the parent of this forked process");
	return err;
}

int collcomm_group_end(void)
{
	int err = cc_check_not_in_callback();

	if (!err && !cc_group_depth)
		err = cc_error(-EINVAL, "this thread has not started a group");
	if (!err && !--cc_group_depth) {
		err = launch_own(group.first);
		if (group.error)
			err = cc_error(group.error, "%s", group.cause.text);
		group.first = NULL;
		group.count = 0;
		group.error = 0;
	}
	return err ? cc_report(__func__, err) : 0;
}
