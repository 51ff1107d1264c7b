// SPDX-License-Identifier: MIT
/* This is all that the network sees of a communicator's status page. */
#include <errno.h>
#include <stdlib.h>

#include "comm/attach.h"
#include "health/failure.h"

static struct cc_transport *transport_of(void *comm)
{
	return &((struct cc_comm *)comm)->transport;
}

static struct cc_member *self_of(void *comm)
{
	return cc_member(transport_of(comm), transport_of(comm)->rank);
}

static void wake(void *comm)
{
	cc_wake_streams(transport_of(comm), transport_of(comm)->rank);
}

static uint64_t read_failure(void *comm)
{
	return cc_read_failure(transport_of(comm)->status);
}

static int recall_failure(void *comm, uint64_t failure)
{
	return cc_recall_failure(transport_of(comm), failure);
}

static void post_failure(void *comm, uint64_t failure, const char *text)
{
	cc_put_failure(transport_of(comm), failure, *text ? text : NULL);
}

static uint32_t read_stamp(void *comm)
{
	return READ_ONCE(*transport_of(comm)->stamp);
}

static struct cc_signature read_entered(void *comm)
{
	return cc_read_call(&self_of(comm)->entered);
}

static uint32_t read_finished(void *comm)
{
	return READ_ONCE(self_of(comm)->finished);
}

static void mark_dead(void *comm)
{
	/* Pairs with the acquire in cc_presence(). */
	smp_store_release(&self_of(comm)->presence, CC_DEAD);
	cc_wake_all(transport_of(comm));
}

static const struct cc_member_ops ops = {
	.read_failure = read_failure,
	.recall_failure = recall_failure,
	.post_failure = post_failure,
	.read_stamp = read_stamp,
	.read_entered = read_entered,
	.read_finished = read_finished,
	.mark_dead = mark_dead,
};

int cc_attach_to_network(struct cc_comm *comm, struct cc_control *control, uint64_t id,
			 const uint32_t *context_ranks)
{
	struct cc_membership *member = malloc(sizeof(*member));
	int err;

	if (!member)
		return cc_error(-ENOMEM, "no memory for a communicator");
	*member = (struct cc_membership){
		.net = { .user = { wake, comm },
			 .network = cc_control_network(control),
			 .id = id,
			 .rank = comm->transport.rank,
			 .nranks = comm->transport.nranks },
		.control = control,
		.ops = &ops,
		.timeout_ms = comm->timeout_ms,
	};
	err = cc_membership_join(member, context_ranks);
	if (err) {
		free(member);
		return err;
	}
	comm->transport.net = &member->net;
	comm->transport.remote_presence = member->net.user.presence;
	comm->transport.tell_hosts = cc_net_tell;
	cc_drain_at_exit(member);
	return 0;
}
