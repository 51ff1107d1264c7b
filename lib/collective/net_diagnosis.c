// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collective/explanation.h"
#include "collective/net_diagnosis.h"
#include "health/failure.h"
#include "health/member.h"

int cc_fail_missed(struct cc_comm *comm, unsigned int peer)
{
	/* A failure in a later exchange of this call is why it has gone, and says more. */
	if (cc_read_failure(comm->transport.status)) {
		cc_spread_failure(comm);
		return cc_check_any_failure(comm);
	}
	return cc_fail_absence(comm, peer, cc_find_presence(&comm->transport, peer));
}

int cc_check_across_hosts(struct cc_comm *comm, bool thorough)
{
	const struct cc_signature *call = &comm->self->entered;
	struct cc_net *net = comm->transport.net;
	uint64_t number = cc_call_count(comm);
	struct cc_signature theirs;
	bool refused;
	/* A failure that came before it has been heard before it. */
	int peer = cc_net_find_missed(net, comm->turn), err = cc_check_failure(comm);

	if (err || (peer >= 0 && (thorough || cc_net_has_gone(net, peer))))
		return err ?: cc_fail_missed(comm, peer);
	if (thorough)
		cc_net_tell_waiting(net, call, number);
	peer = cc_net_find_dissent(net, call, number, &theirs, &refused);
	if (peer < 0)
		return 0;
	if (!refused && theirs.turn == call->turn)
		return cc_fail_other_call(comm, call, peer, &theirs);
	if (!refused)
		theirs = (struct cc_signature){};
	return cc_fail_refusal(comm, peer, &theirs, comm->transport.rank, *call);
}

static bool any_of(const bool *chosen, unsigned int nranks)
{
	return memchr(chosen, true, nranks);
}

static void explain_roll_call(const struct cc_comm *comm, const struct cc_roll_call *roll_call,
			      const struct cc_obstacles *obstacles)
{
	unsigned int nranks = comm->transport.nranks;
	bool any_late = any_of(roll_call->late, nranks);
	bool any_silent = any_of(roll_call->silent, nranks);
	char ranks[CC_RANK_LIST_MAX];

	if (!any_late && !any_silent)
		roll_call->late[obstacles->list[0].peer] = true;
	cc_explain_lateness(comm, !any_late && any_silent ? roll_call->silent : roll_call->late,
			    !any_late, obstacles->timeout_ms);
	for (unsigned int i = 0; i < roll_call->nlatecomers; i++)
		cc_add_whereabouts(comm, roll_call->latecomers[i].rank,
				   roll_call->latecomers[i].last);
	if (cc_list_ranks(ranks, roll_call->silent, nranks))
		cc_explain("%s; no answer from %s: stopped, or cut off by the network",
			   cc_error_text(), ranks);
}

int cc_time_out_across_hosts(struct cc_comm *comm, const struct cc_obstacles *obstacles)
{
	struct cc_roll_call roll_call = { .late = calloc(2, comm->transport.nranks) };
	int err;

	if (!roll_call.late)
		return cc_fail_lateness(comm, obstacles->list[0].peer, "do its part of a call",
					obstacles->timeout_ms);
	roll_call.silent = roll_call.late + comm->transport.nranks;
	cc_net_call_roll(comm->transport.net, comm->turn, &roll_call);
	err = cc_check_across_hosts(comm, true);
	if (!err)
		explain_roll_call(comm, &roll_call, obstacles);
	free(roll_call.late);
	return err ?: cc_fail(comm, -ETIMEDOUT);
}
