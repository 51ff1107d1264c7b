// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "exec/failure.h"
#include "exec/header.h"

#define CALL_TEXT 112
/* A timeout says where this many of the late ranks were. */
#define LATE_RANKS_DETAILED 3

static struct cc_signature read_record(const struct cc_signature *record)
{
	return (struct cc_signature){ READ_ONCE(record->count), READ_ONCE(record->channels),
				      READ_ONCE(record->what), READ_ONCE(record->turn) };
}

/* Init is call 0. */
static uint32_t call_number(const struct cc_engine *engine, uint32_t turn)
{
	return turn - engine->transport.board->origin - 1;
}

static const char *describe(char text[CALL_TEXT], struct cc_signature call)
{
	const char *dtype = cc_dtype_name(call.what >> 8 & UINT8_MAX);

	switch (call.what & UINT8_MAX) {
	case CC_ALLREDUCE:
		snprintf(text, CALL_TEXT, "allreduce(count %" PRIu64 ", %s, %s)", call.count, dtype,
			 cc_op_name(call.what >> 16));
		return text;
	case CC_ALLREDUCE_QUANT:
		snprintf(text, CALL_TEXT,
			 "allreduce_quant(count %" PRIu64 ", %s, %" PRIu64 " channels)", call.count,
			 dtype, call.channels);
		return text;
	case CC_WINDOW_REGISTER:
		return "window_register";
	default:
		return "init";
	}
}

int cc_adopt_failure(struct cc_engine *engine, uint64_t failure)
{
	uint64_t earlier = 0;
	int err;

	/* The board's can give way to one in an earlier call, but a rank's error never changes. */
	if (!try_cmpxchg(&engine->failure, &earlier, failure))
		return cc_recall_failure(&engine->transport, earlier);
	err = cc_recall_failure(&engine->transport, failure);
	cc_debug("rank %u: %s", engine->transport.rank, cc_error_text());
	return err;
}

static int fail(struct cc_engine *engine, int err)
{
	uint64_t failure = cc_failure(engine->stamp, engine->transport.rank, err);

	return cc_adopt_failure(engine,
				cc_post_failure(&engine->transport, failure, cc_error_text()));
}

int cc_fail_here(struct cc_engine *engine, int err)
{
	return fail(engine, cc_blame(engine->transport.rank, err));
}

static int fail_refusal(struct cc_engine *engine, unsigned int refuser, unsigned int caller,
			struct cc_signature call)
{
	struct cc_signature refused = read_record(&cc_member(&engine->transport, refuser)->refused);
	char text[2][CALL_TEXT];

	cc_explain("ranks disagree about call %u: rank %u called %s, but rank %u refused its %s; see that rank's error",
		   call_number(engine, call.turn), caller, describe(text[0], call), refuser,
		   describe(text[1], refused));
	return fail(engine, -EPROTO);
}

int cc_fail_disagreement(struct cc_engine *engine, const struct cc_signature *mine,
			 unsigned int peer, const struct cc_signature *theirs)
{
	unsigned int me = engine->transport.rank;
	char text[2][CALL_TEXT];

	/* Only a refusal takes a turn without a header. */
	if (theirs->turn != mine->turn)
		return cc_reached(theirs->turn, mine->turn) ?
			       fail_refusal(engine, peer, me, *mine) :
			       fail_refusal(engine, me, peer, *theirs);
	cc_explain("ranks disagree about call %u: rank %u called %s, but rank %u called %s; all must make the same calls in the same order",
		   call_number(engine, mine->turn), me, describe(text[0], *mine), peer,
		   describe(text[1], *theirs));
	return fail(engine, -EPROTO);
}

static bool has_finished(const struct cc_engine *engine, const struct cc_member *member)
{
	/* Pairs with the release in cc_end_turn(). */
	return cc_reached(smp_load_acquire(&member->finished), engine->turn);
}

static int check_peer(struct cc_engine *engine, unsigned int peer)
{
	const struct cc_member *member = cc_member(&engine->transport, peer);
	const struct cc_signature *theirs = &cc_mail_from(engine, peer)->signature;
	const struct cc_signature *mine = &engine->self->entered;
	/* Presence, progress, header: each is read after what would imply it. */
	enum cc_presence presence = cc_presence(member);
	char text[CALL_TEXT];
	bool finished;

	if (presence == CC_ABSENT)
		return 0;
	finished = has_finished(engine, member);
	if (cc_header_arrived(engine, peer)) {
		if (!cc_same_call(mine, theirs))
			return cc_fail_disagreement(engine, mine, peer, theirs);
	} else if (finished) {
		return fail_refusal(engine, peer, engine->transport.rank, *mine);
	}
	if (finished || presence == CC_PRESENT)
		return 0;
	cc_explain("rank %u %s without doing its part of call %u, %s; see that rank's output", peer,
		   presence == CC_LEFT ? "destroyed its communicator" : "died or exited",
		   call_number(engine, engine->turn), describe(text, *mine));
	return fail(engine, -ECONNRESET);
}

int cc_check_peers(struct cc_engine *engine, unsigned int peer)
{
	int err = 0;

	if (peer != CC_ALL_PEERS)
		return check_peer(engine, peer);
	for (peer = 0; !err && peer < engine->transport.nranks; peer++)
		if (peer != engine->transport.rank)
			err = check_peer(engine, peer);
	return err;
}

static void explain_lateness(struct cc_engine *engine, const bool *late, const char *verb)
{
	const struct cc_transport *transport = &engine->transport;
	char ranks[CC_RANK_LIST_MAX], text[CALL_TEXT];
	int detailed = 0;

	cc_list_ranks(ranks, late, transport->nranks);
	cc_explain("%s did not %s call %u, %s, within %d ms (COLLCOMM_TIMEOUT_MS)", ranks, verb,
		   call_number(engine, engine->turn), describe(text, engine->self->entered),
		   engine->timeout_ms);
	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		struct cc_signature last = read_record(&cc_member(transport, rank)->entered);

		if (!late[rank] || detailed++ >= LATE_RANKS_DETAILED)
			continue;
		cc_explain("%s; rank %u was last in call %u, %s", cc_error_text(), rank,
			   last.what ? call_number(engine, last.turn) : 0, describe(text, last));
	}
}

/* Follows the waits from @rank to a rank that waits for nobody: the one that holds up the rest. */
static unsigned int find_stalled(const struct cc_transport *transport, unsigned int rank)
{
	for (unsigned int hops = 0; hops < transport->nranks; hops++) {
		uint32_t awaited = READ_ONCE(cc_member(transport, rank)->sleeping) - 1;

		if (awaited >= transport->nranks || awaited == transport->rank)
			break;
		rank = awaited;
	}
	return rank;
}

int cc_fail_timeout(struct cc_engine *engine, unsigned int awaited)
{
	const struct cc_transport *transport = &engine->transport;
	bool absent[CC_MAX_RANKS], late[CC_MAX_RANKS], any_absent = false, any_late = false;

	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		absent[rank] = cc_presence(cc_member(transport, rank)) == CC_ABSENT;
		late[rank] = rank != transport->rank && !cc_header_arrived(engine, rank);
		any_absent |= absent[rank];
		any_late |= late[rank];
	}
	if (any_absent)
		return fail(engine,
			    cc_explain_absence(absent, transport->nranks, engine->timeout_ms));
	if (!any_late)
		late[find_stalled(transport, awaited)] = true;
	explain_lateness(engine, late, any_late ? "arrive at" : "go on with");
	return fail(engine, -ETIMEDOUT);
}

void cc_abort(struct cc_engine *engine)
{
	struct cc_transport *transport = &engine->transport;

	cc_post_failure(transport,
			cc_failure(READ_ONCE(engine->stamp), transport->rank, -ECANCELED), NULL);
}

void cc_await_sibling_threads(struct cc_engine *engine)
{
	const struct cc_transport *transport = &engine->transport;

	if (!READ_ONCE(engine->failure))
		return;
	/* Orders the failure before their marks. Pairs with the barrier in enter_windows(). */
	smp_mb();
	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		const struct cc_member *member = cc_member(transport, rank);

		if (cc_presence(member) != CC_PRESENT || !cc_same_process(transport, rank))
			continue;
		/* Pairs with the release in leave_windows(). */
		while (smp_load_acquire(&member->in_windows) == cc_windows_mark(engine))
			cc_nap(100 * CC_USEC);
	}
}
