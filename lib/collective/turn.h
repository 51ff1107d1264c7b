/* SPDX-License-Identifier: MIT */
/* Every collective call takes one turn, and is either run or refused. */
#ifndef CC_EXEC_TURN_H
#define CC_EXEC_TURN_H

#include "comm/comm.h"
#include "health/member.h"

/* Peers may read a record while it changes. They then only word a message wrongly. */
static inline void cc_record_call(struct cc_signature *record, const struct cc_signature *call)
{
	WRITE_ONCE(record->count, call->count);
	WRITE_ONCE(record->detail, call->detail);
	WRITE_ONCE(record->what, call->what);
	WRITE_ONCE(record->turn, call->turn);
}

static inline void cc_end_turn(struct cc_comm *comm)
{
	/* After this rank's last ring. Pairs with the acquire in has_finished(). */
	smp_store_release(&comm->self->finished, comm->turn);
	comm->turn++;
	cc_tally(comm->calls, 1);
}

/* Sends no header and waits for nobody. Peers that made the call find that out as they wait. */
static inline void cc_refuse_turn(struct cc_comm *comm, const struct cc_signature *call)
{
	cc_record_call(&comm->self->entered, call);
	cc_record_call(&comm->self->refused, call);
	if (comm->transport.net)
		cc_net_tell_refusal(comm->transport.net, call, cc_call_count(comm));
	cc_end_turn(comm);
	cc_wake_all(&comm->transport);
}

#endif
