/* SPDX-License-Identifier: MIT */
/* Every collective call takes one turn, and is either run or refused. */
#ifndef CC_COLLECTIVE_TURN_H
#define CC_COLLECTIVE_TURN_H

#include "comm/comm.h"
#include "health/member.h"

/* Peers that have waited long compare it with their own call. */
static __always_inline void cc_enter_call(struct cc_comm *comm, const struct cc_signature *call)
{
	/* The last call has finished before its record changes. Pairs with that in check_peer(). */
	smp_wmb();
	cc_record_call(&comm->self->entered, call);
	/* Follows the record. Pairs with the acquire in check_peer(). */
	smp_store_release(&comm->self->begun, call->turn);
}

static inline void cc_end_turn(struct cc_comm *comm)
{
	/* After this rank's last ring. Pairs with the acquire in has_finished(). */
	smp_store_release(&comm->self->finished, comm->turn);
	WRITE_ONCE(comm->turn, comm->turn + 1);
	cc_tally(comm->counters.calls, 1);
}

/* Sends nothing and waits for nobody. Peers that made the call find that out as they wait. */
static inline void cc_refuse_turn(struct cc_comm *comm, const struct cc_signature *call)
{
	cc_record_call(&comm->self->refused, call);
	if (!comm->self->last_refused || comm->self->last_refused + 1 != cc_call_count(comm))
		WRITE_ONCE(comm->self->first_refused, cc_call_count(comm));
	/* Follows those. Pairs with the acquire in has_refused(). */
	smp_store_release(&comm->self->last_refused, cc_call_count(comm));
	cc_enter_call(comm, call);
	if (comm->transport.net)
		cc_net_tell_refusal(comm->transport.net, call, cc_call_count(comm));
	cc_end_turn(comm);
	cc_wake_all(&comm->transport);
}

#endif
