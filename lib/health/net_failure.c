// SPDX-License-Identifier: MIT
/* Why a collective across hosts does not end. With no headers and no one board, the news tells. */
#include <errno.h>

#include "health/failure.h"
#include "channel/tcp/net.h"

int cc_fail_missed(struct cc_comm *comm, unsigned int peer)
{
	const struct cc_news *news = &comm->transport.net->gossip.news;

	/* A failure in a later exchange of this call is why it has gone, and says more. */
	if (cc_read_failure(comm->transport.board)) {
		cc_spread_failure(comm);
		return cc_check_any_failure(comm);
	}
	if (cc_set_has(&news->left, peer))
		return cc_fail_absence(comm, peer, CC_LEFT);
	return cc_fail_absence(comm, peer, cc_set_has(&news->dead, peer) ? CC_DEAD : CC_PRESENT);
}

int cc_check_across_hosts(struct cc_comm *comm, bool thorough)
{
	const struct cc_signature *call = &comm->self->entered;
	struct cc_net *net = comm->transport.net;
	uint64_t number = cc_call_count(comm);
	struct cc_standing standing;
	/* The news would have brought a failure that came before it. */
	int peer = cc_net_find_missed(net, comm->turn), err = cc_check_failure(comm);

	if (err || (peer >= 0 && (thorough || cc_net_has_gone(net, peer))))
		return err ?: cc_fail_missed(comm, peer);
	if (thorough)
		cc_net_tell_waiting(net, call, number);
	peer = cc_net_find_dissent(net, call, number, &standing);
	if (peer < 0)
		return 0;
	/* With another turn, that would come back here to wait for news of a refusal. */
	if (standing.waiting_number == number && standing.waiting.turn == call->turn)
		return cc_fail_disagreement(comm, call, peer, &standing.waiting);
	return cc_fail_refusal(comm, peer, &standing.refused, comm->transport.rank, *call);
}

int cc_time_out_across_hosts(struct cc_comm *comm, const struct cc_obstacles *obstacles)
{
	struct cc_roll_call roll_call = cc_net_call_roll(comm->transport.net, comm->turn);
	bool late[CC_MAX_RANKS], silent[CC_MAX_RANKS], any_late = false, any_silent = false;
	char ranks[CC_RANK_LIST_MAX];
	int err = cc_check_across_hosts(comm, true);

	if (err)
		return err;
	for (unsigned int rank = 0; rank < comm->transport.nranks; rank++) {
		silent[rank] = !cc_set_has(&roll_call.answered, rank);
		late[rank] = !silent[rank] && !cc_set_has(&roll_call.arrived, rank);
		any_silent |= silent[rank];
		any_late |= late[rank];
	}
	if (!any_late && !any_silent)
		late[obstacles->list[0].peer] = true;
	cc_explain_lateness(comm, !any_late && any_silent ? silent : late, !any_late,
			    obstacles->timeout_ms);
	for (int i = 0; i < CC_LATE_RANKS_DETAILED && roll_call.late[i].rank_plus_one; i++)
		cc_add_whereabouts(comm, roll_call.late[i].rank_plus_one - 1,
				   roll_call.late[i].last);
	if (cc_list_ranks(ranks, silent, comm->transport.nranks))
		cc_explain("%s; no answer from %s: stopped, or cut off by the network",
			   cc_error_text(), ranks);
	return cc_fail(comm, -ETIMEDOUT);
}
