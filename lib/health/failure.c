// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>

#include "base/process.h"
#include "health/failure.h"
#include "health/member.h"

enum cc_presence cc_find_presence(const struct cc_transport *transport, unsigned int rank)
{
	if (cc_is_remote(transport, rank))
		/* Pairs with the release in cc_net_note_departure(). */
		return smp_load_acquire(&transport->remote_presence[rank]) ?: CC_PRESENT;
	return cc_presence(cc_member(transport, rank));
}

static void keep_foreign_text(struct cc_member *self, unsigned int rank, const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(self->heard); i++) {
		struct cc_heard *heard = &self->heard[i];

		if (!heard->rank_plus_one) {
			snprintf(heard->text, CC_ERROR_MAX, "%s", text);
			/* Pairs with the acquire in cc_failure_text(). */
			smp_store_release(&heard->rank_plus_one, rank + 1);
		}
		if (heard->rank_plus_one == rank + 1)
			return;
	}
}

/* Peers may be reading an earlier text, and a rank's caller can fail while its proxy does. */
static void explain_once(struct cc_transport *transport, unsigned int rank, const char *text)
{
	struct cc_member *self = cc_member(transport, transport->rank);

	cc_process_lock();
	if (cc_is_remote(transport, rank))
		keep_foreign_text(self, rank, text);
	else if (rank == transport->rank && !self->failure_text[0])
		snprintf(self->failure_text, CC_ERROR_MAX, "%s", text);
	cc_process_unlock();
}

const char *cc_failure_text(const struct cc_transport *transport, uint64_t failure)
{
	unsigned int rank = cc_failure_rank(failure) % transport->nranks;

	if (!cc_is_remote(transport, rank))
		return cc_member(transport, rank)->failure_text;
	for (unsigned int place = 0; place < transport->nlocal; place++) {
		const struct cc_member *member = &transport->status->members[place];

		for (size_t i = 0; i < ARRAY_SIZE(member->heard); i++)
			/* Pairs with the release in keep_foreign_text(). */
			if (smp_load_acquire(&member->heard[i].rank_plus_one) == rank + 1)
				return member->heard[i].text;
	}
	return "a rank of another host has failed; see that rank's error";
}

uint64_t cc_put_failure(struct cc_transport *transport, uint64_t failure, const char *text)
{
	uint64_t known = cc_read_failure(transport->status);

	if (text)
		explain_once(transport, cc_failure_rank(failure), text);
	while (!known || !cc_reached(cc_failure_stamp(failure), cc_failure_stamp(known))) {
		/* Publishes the text. Pairs with the acquire in cc_read_failure(). */
		if (try_cmpxchg(&transport->status->failure, &known, failure)) {
			cc_wake_all(transport);
			return failure;
		}
	}
	return known;
}

uint64_t cc_post_failure(struct cc_transport *transport, uint64_t failure, const char *text)
{
	failure = cc_put_failure(transport, failure, text);
	if (transport->net)
		transport->tell_hosts(transport->net);
	return failure;
}

void cc_post_lost_put(struct cc_transport *transport, int err, const char *text)
{
	cc_post_failure(transport, cc_failure(READ_ONCE(*transport->stamp), transport->rank, err),
			text);
	/* Follows the failure. Pairs with the acquire in cc_await_signals(). */
	smp_store_release(&transport->puts_lost, true);
	/* Comes before the put is cut off, and so before its signal. Pairs with cc_rung(). */
	smp_mb();
}

int cc_recall_failure(const struct cc_transport *transport, uint64_t failure)
{
	unsigned int rank = cc_failure_rank(failure) % transport->nranks;
	int err = cc_failure_errno(failure);

	if (err == -ECANCELED && !cc_member(transport, rank)->failure_text[0])
		return cc_error(err, "rank %u called collcomm_abort(); destroy the communicator",
				rank);
	return cc_error(err, "%.*s", CC_ERROR_MAX - 1, cc_failure_text(transport, failure));
}

int cc_explain_absence(const bool *missing, unsigned int nranks, int timeout_ms)
{
	char ranks[CC_RANK_LIST_MAX];

	cc_list_ranks(ranks, missing, nranks);
	return cc_error(-ETIMEDOUT,
			"%s of %u did not join within %d ms; check that every rank starts, on this host, as this user, with the same id and domain",
			ranks, nranks, timeout_ms);
}
