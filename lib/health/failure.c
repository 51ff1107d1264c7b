// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "health/failure.h"
#include "health/facts.h"

#define CALL_TEXT 112
#define REFUSAL_NAPS 50
/* How long an abort of a later call lets this one try to finish. */
#define ABORT_GRACE (250 * CC_MSEC)

/* Init is call 0. */
static uint32_t call_number(const struct cc_comm *comm, uint32_t turn)
{
	return turn - comm->transport.board->origin - 1;
}

enum argument {
	COUNT = 1 << 0,
	DTYPE = 1 << 1,
	OP = 1 << 2,
	ROOT = 1 << 3,
	CHANNELS = 1 << 4,
};

static const struct {
	const char *name;
	unsigned int arguments;
} collectives[CC_COLLECTIVES] = {
	[CC_INIT] = { "init", 0 },
	[CC_ALLREDUCE] = { "allreduce", COUNT | DTYPE | OP },
	[CC_ALLREDUCE_QUANT] = { "allreduce_quant", COUNT | DTYPE | CHANNELS },
	[CC_WINDOW_REGISTER] = { "window_register", 0 },
	[CC_SPLIT] = { "split", 0 },
	[CC_BARRIER] = { "barrier", 0 },
	[CC_REDUCE_SCATTER] = { "reduce_scatter", COUNT | DTYPE | OP },
	[CC_REDUCE_SCATTERV] = { "reduce_scatterv", DTYPE | OP },
	[CC_ALLGATHER] = { "allgather", COUNT | DTYPE },
	[CC_ALLGATHERV] = { "allgatherv", DTYPE },
	[CC_BROADCAST] = { "broadcast", COUNT | DTYPE | ROOT },
	[CC_REDUCE] = { "reduce", COUNT | DTYPE | OP | ROOT },
	[CC_GATHER] = { "gather", COUNT | DTYPE | ROOT },
	[CC_SCATTER] = { "scatter", COUNT | DTYPE | ROOT },
	[CC_ALLTOALL] = { "alltoall", COUNT | DTYPE },
	[CC_ALLTOALLV] = { "alltoallv", DTYPE },
	[CC_GATHERV] = { "gatherv", DTYPE | ROOT },
	[CC_SCATTERV] = { "scatterv", DTYPE | ROOT },
	[CC_SCAN] = { "scan", COUNT | DTYPE | OP },
	[CC_EXSCAN] = { "exscan", COUNT | DTYPE | OP },
};

static const char *describe(char text[CALL_TEXT], struct cc_signature call)
{
	unsigned int collective = (call.what & UINT8_MAX) % CC_COLLECTIVES ?: CC_INIT;
	unsigned int arguments = collectives[collective].arguments;
	char count[32] = "", detail[32] = "";

	if (!arguments)
		return collectives[collective].name;
	if (arguments & COUNT)
		snprintf(count, sizeof(count), "count %" PRIu64 ", ", call.count);
	if (arguments & ROOT)
		snprintf(detail, sizeof(detail), ", root %d", (int)call.detail);
	if (arguments & CHANNELS)
		snprintf(detail, sizeof(detail), ", %" PRIu64 " channels", call.detail);
	snprintf(text, CALL_TEXT, "%s(%s%s%s%s%s)", collectives[collective].name, count,
		 cc_dtype_name(call.what >> 8 & UINT8_MAX), arguments & OP ? ", " : "",
		 arguments & OP ? cc_op_name(call.what >> 16) : "", detail);
	return text;
}

int cc_adopt_failure(struct cc_comm *comm, uint64_t failure)
{
	uint64_t earlier = 0;
	int err;

	/* The board's can give way to one in an earlier call, but a rank's error never changes. */
	if (!try_cmpxchg(&comm->failure, &earlier, failure))
		return cc_recall_failure(&comm->transport, earlier);
	err = cc_recall_failure(&comm->transport, failure);
	cc_debug("rank %u: %s", comm->transport.rank, cc_error_text());
	return err;
}

static int fail_turn(struct cc_comm *comm, uint32_t turn, int err)
{
	uint64_t failure = cc_failure(turn, comm->transport.rank, err);

	return cc_adopt_failure(comm, cc_post_failure(&comm->transport, failure, cc_error_text()));
}

int cc_fail(struct cc_comm *comm, int err)
{
	return fail_turn(comm, READ_ONCE(comm->turn), err);
}

int cc_fail_here(struct cc_comm *comm, int err)
{
	return cc_fail(comm, cc_blame(comm->transport.rank, err));
}

int cc_fail_refusal(struct cc_comm *comm, unsigned int refuser, const struct cc_signature *refused,
		    unsigned int caller, struct cc_signature call)
{
	char text[2][CALL_TEXT];

	cc_explain("ranks disagree about call %u: rank %u called %s, but rank %u refused its %s; see that rank's error",
		   call_number(comm, call.turn), caller, describe(text[0], call), refuser,
		   refused->what ? describe(text[1], *refused) : "call");
	/* The refuser may find it out in a later call, and must end this one for the others. */
	return fail_turn(comm, call.turn, -EPROTO);
}

static int fail_refusal(struct cc_comm *comm, unsigned int refuser, unsigned int caller,
			struct cc_signature call)
{
	const struct cc_transport *transport = &comm->transport;
	struct cc_signature refused = cc_read_call(&cc_member(transport, refuser)->refused);

	/* Only its neighbours hear what it refused, and they will say so. */
	for (int naps = 0; cc_is_remote(transport, refuser) && naps < REFUSAL_NAPS; naps++) {
		int err = cc_check_across_hosts(comm, false);

		if (err)
			return err;
		cc_nap(CC_MSEC);
	}
	return cc_fail_refusal(comm, refuser, &refused, caller, call);
}

int cc_fail_uneven(struct cc_comm *comm, const struct cc_signature *call, unsigned int sender,
		   uint64_t sent, uint64_t expected)
{
	char text[CALL_TEXT];

	cc_explain("ranks disagree about call %u, %s: rank %u sends %" PRIu64
		   " elements to rank %u, which expects %" PRIu64 "; check their counts",
		   call_number(comm, call->turn), describe(text, *call), sender, sent,
		   comm->transport.rank, expected);
	return cc_fail(comm, -EPROTO);
}

int cc_fail_disagreement(struct cc_comm *comm, const struct cc_signature *mine, unsigned int peer,
			 const struct cc_signature *theirs)
{
	unsigned int me = comm->transport.rank;
	char text[2][CALL_TEXT];

	/* Only a refusal takes a turn without a message. */
	if (theirs->turn != mine->turn)
		return cc_reached(theirs->turn, mine->turn) ? fail_refusal(comm, peer, me, *mine) :
							      fail_refusal(comm, me, peer, *theirs);
	cc_explain("ranks disagree about call %u: rank %u called %s, but rank %u called %s; all must make the same calls in the same order",
		   call_number(comm, mine->turn), me, describe(text[0], *mine), peer,
		   describe(text[1], *theirs));
	return cc_fail(comm, -EPROTO);
}

static bool has_finished(const struct cc_comm *comm, const struct cc_member *member)
{
	/* Pairs with the release in cc_end_turn(). */
	return cc_reached(smp_load_acquire(&member->finished), comm->turn);
}

static const char *describe_departure(const struct cc_comm *comm, unsigned int peer,
				      enum cc_presence presence)
{
	if (presence == CC_PRESENT && cc_is_closing(&comm->transport, peer))
		return "began to destroy its communicator or to exit";
	return presence == CC_LEFT ? "destroyed its communicator" : "died or exited";
}

int cc_fail_departure(struct cc_comm *comm, unsigned int peer, const char *deed)
{
	cc_explain("rank %u %s, and did not %s; see that rank's output", peer,
		   describe_departure(comm, peer, cc_find_presence(&comm->transport, peer)), deed);
	return cc_fail(comm, -ECONNRESET);
}

int cc_fail_lateness(struct cc_comm *comm, unsigned int peer, const char *deed, int timeout_ms)
{
	cc_explain("rank %u did not %s within %d ms (COLLCOMM_TIMEOUT_MS)", peer, deed, timeout_ms);
	return cc_fail(comm, -ETIMEDOUT);
}

int cc_check_pair(struct cc_comm *comm, const struct cc_obstacles *obstacles, bool thorough)
{
	unsigned int peer = obstacles->list[0].peer;
	int err = cc_check_any_failure(comm);

	/* Its doorbell is read after its departure, which would follow a ring. */
	if (!err && cc_is_gone(cc_member(&comm->transport, peer)) && !cc_is_cleared(obstacles))
		return cc_fail_departure(comm, peer, obstacles->diagnosis->deed);
	return err;
}

int cc_time_out_pair(struct cc_comm *comm, const struct cc_obstacles *obstacles)
{
	return cc_fail_lateness(comm, obstacles->list[0].peer, obstacles->diagnosis->deed,
				obstacles->timeout_ms);
}

int cc_fail_absence(struct cc_comm *comm, unsigned int peer, enum cc_presence presence)
{
	char text[CALL_TEXT];

	cc_explain("rank %u %s without doing its part of call %u, %s; see that rank's output", peer,
		   describe_departure(comm, peer, presence), call_number(comm, comm->turn),
		   describe(text, comm->self->entered));
	return cc_fail(comm, -ECONNRESET);
}

static bool has_refused(const struct cc_comm *comm, const struct cc_member *member)
{
	/* Pairs with the release in cc_refuse_turn(). */
	return smp_load_acquire(&member->refused_number) == cc_call_count(comm);
}

/* Ranks that have chosen different plans may wait for different peers, and never meet. */
static int check_peer(struct cc_comm *comm, unsigned int peer)
{
	const struct cc_member *member = cc_member(&comm->transport, peer);
	const struct cc_signature *mine = &comm->self->entered;
	/* Its presence is read before its progress, which a departure would follow. */
	enum cc_presence presence = cc_presence(member);
	struct cc_signature theirs;
	bool begun;

	if (presence == CC_ABSENT)
		return 0;
	/* Pairs with the release in cc_enter_call(). */
	begun = smp_load_acquire(&member->begun) == comm->turn;
	theirs = cc_read_call(&member->entered);
	/* A later call's record follows the end of this one. Pairs with that in cc_enter_call(). */
	smp_rmb();
	if (has_refused(comm, member))
		return fail_refusal(comm, peer, comm->transport.rank, *mine);
	if (has_finished(comm, member))
		return 0;
	if (begun && !cc_same_call(mine, &theirs))
		return cc_fail_disagreement(comm, mine, peer, &theirs);
	return presence == CC_PRESENT ? 0 : cc_fail_absence(comm, peer, presence);
}

/* A peer that has ended the call without sending its message has refused it. */
static int check_awaited(struct cc_comm *comm, const struct cc_obstacles *obstacles)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < obstacles->count; i++) {
		const struct cc_obstacle *obstacle = &obstacles->list[i];

		/* A rank of another host counts as absent. */
		if (obstacle->peer == CC_NO_PEER ||
		    cc_presence(cc_member(&comm->transport, obstacle->peer)) == CC_ABSENT)
			continue;
		err = check_peer(comm, obstacle->peer);
		if (!err && has_finished(comm, cc_member(&comm->transport, obstacle->peer)) &&
		    READ_ONCE(*obstacle->bell) == obstacle->seen)
			err = fail_refusal(comm, obstacle->peer, comm->transport.rank,
					   comm->self->entered);
	}
	return err;
}

int cc_check_peers(struct cc_comm *comm)
{
	int err = 0;

	for (unsigned int peer = 0; !err && peer < comm->transport.nranks; peer++)
		if (peer != comm->transport.rank && !cc_is_remote(&comm->transport, peer))
			err = check_peer(comm, peer);
	return err;
}

void cc_explain_lateness(const struct cc_comm *comm, const bool *late, bool arrived, int timeout_ms)
{
	char ranks[CC_RANK_LIST_MAX], text[CALL_TEXT];

	cc_list_ranks(ranks, late, comm->transport.nranks);
	cc_explain("%s did not %s call %u, %s, within %d ms (COLLCOMM_TIMEOUT_MS)", ranks,
		   arrived ? "go on with" : "arrive at", call_number(comm, comm->turn),
		   describe(text, comm->self->entered), timeout_ms);
}

void cc_add_whereabouts(const struct cc_comm *comm, unsigned int rank, struct cc_signature last)
{
	char text[CALL_TEXT];

	cc_explain("%s; rank %u was last in call %u, %s", cc_error_text(), rank,
		   last.what ? call_number(comm, last.turn) : 0, describe(text, last));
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

static int time_out(struct cc_comm *comm, const struct cc_obstacles *obstacles)
{
	const struct cc_transport *transport = &comm->transport;
	bool absent[CC_MAX_RANKS], late[CC_MAX_RANKS], any_absent = false, any_late = false;

	if (transport->net)
		return cc_time_out_across_hosts(comm, obstacles);
	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		absent[rank] = cc_presence(cc_member(transport, rank)) == CC_ABSENT;
		late[rank] = !cc_reached(READ_ONCE(cc_member(transport, rank)->begun), comm->turn);
		any_absent |= absent[rank];
		any_late |= late[rank];
	}
	if (any_absent)
		return cc_fail(comm, cc_explain_absence(absent, transport->nranks,
							obstacles->timeout_ms));
	if (!any_late)
		late[find_stalled(transport, obstacles->list[0].peer)] = true;
	cc_explain_lateness(comm, late, !any_late, obstacles->timeout_ms);
	for (unsigned int rank = 0, detailed = 0; rank < transport->nranks; rank++)
		if (late[rank] && detailed++ < CC_LATE_RANKS_DETAILED)
			cc_add_whereabouts(comm, rank,
					   cc_read_call(&cc_member(transport, rank)->entered));
	return cc_fail(comm, -ETIMEDOUT);
}

void cc_spread_failure(struct cc_comm *comm)
{
	uint64_t failure = cc_read_failure(comm->transport.board);

	cc_post_failure(&comm->transport,
			cc_failure(comm->turn, cc_failure_rank(failure),
				   cc_failure_errno(failure)),
			NULL);
}

static int check_closing_peers(struct cc_comm *comm)
{
	const struct cc_transport *transport = &comm->transport;

	for (unsigned int peer = 0; peer < transport->nranks; peer++) {
		struct cc_closing closing = cc_ask_closing(&comm->transport, peer);

		if (peer != transport->rank && closing.flags &&
		    !cc_reached(closing.last_turn, comm->turn))
			return cc_fail_absence(comm, peer, CC_PRESENT);
	}
	return 0;
}

static int check(struct cc_comm *comm, const struct cc_obstacles *obstacles, bool thorough)
{
	uint64_t failure = cc_read_failure(comm->transport.board);
	int err;

	/* A rank that is ahead has aborted. A stopped peer must not keep this one from hearing. */
	if (thorough && cc_failure_errno(failure) == -ECANCELED &&
	    cc_run_time() - obstacles->since >= ABORT_GRACE)
		cc_spread_failure(comm);
	err = comm->transport.net ? cc_check_across_hosts(comm, thorough) : cc_check_failure(comm);
	err = err ?: check_awaited(comm, obstacles);
	if (err || !thorough)
		return err;
	return cc_check_peers(comm) ?: comm->transport.net ? 0 : check_closing_peers(comm);
}

const struct cc_diagnosis cc_collective_diagnosis = { check, time_out, NULL };

void cc_abort(struct cc_comm *comm)
{
	struct cc_transport *transport = &comm->transport;

	cc_post_failure(transport, cc_failure(READ_ONCE(comm->turn), transport->rank, -ECANCELED),
			NULL);
}

void cc_await_sibling_threads(struct cc_comm *comm)
{
	const struct cc_transport *transport = &comm->transport;

	if (!READ_ONCE(comm->failure))
		return;
	/* Orders the failure before their marks. Pairs with the barrier in enter_windows(). */
	smp_mb();
	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		const struct cc_member *member = cc_member(transport, rank);

		if (rank == transport->rank || cc_presence(member) != CC_PRESENT ||
		    !cc_same_process(transport, rank))
			continue;
		/* Pairs with the release in leave_windows(). */
		while (smp_load_acquire(&member->in_windows) == cc_windows_mark(comm))
			cc_nap(100 * CC_USEC);
	}
}
