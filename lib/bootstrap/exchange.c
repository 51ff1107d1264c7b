// SPDX-License-Identifier: MIT
/*
 * Meeting through the caller's allgather, in two rounds. The first spreads a random name at which
 * rank 0 already listens, so a rank that cannot connect knows at once that it is on another host.
 * The second tells the rest of that. Every rank takes part in both, whatever has failed.
 */
#include <errno.h>
#include <string.h>

#include "bootstrap/meeting.h"

struct card {
	uint32_t protocol;
	int32_t status;
	int32_t unreachable; /* it could not connect to rank 0 */
	int32_t rank;
	int32_t nranks;
	struct cc_digest name;
};

static int explain_distance(int rank)
{
	return cc_error(-ENODEV,
			"rank %d shares no memory with rank 0, and this version has no transport between hosts; across containers, set COLLCOMM_SOCKET_DIR",
			rank);
}

static int read_card(const struct cc_job *job, const struct card *card, int rank)
{
	char reason[128];

	if (card->protocol != CC_PROTOCOL)
		return cc_error(-EPROTO,
				"the exchange function gave nothing for rank %d, or that rank has another version of collcomm",
				rank);
	if (card->unreachable)
		return explain_distance(rank);
	if (card->status < 0)
		return cc_error(cc_error_for_peers(card->status),
				"rank %d failed during set-up: %s; see that rank's error", rank,
				strerror_r(-card->status, reason, sizeof(reason)));
	if (card->rank != rank || card->nranks != job->terms.nranks)
		return cc_error(-EPROTO,
				"the exchange function's rank %d of %d is configured as rank %d of %d",
				rank, job->terms.nranks, card->rank, card->nranks);
	return 0;
}

/* Returns this rank's @status if that is an error, or else the first peer's. */
static int exchange(const struct cc_job *job, int status, bool unreachable, struct cc_digest *name)
{
	struct card mine = { CC_PROTOCOL,	status,	  unreachable, job->rank,
			     job->terms.nranks, job->name };
	struct card all[CC_MAX_RANKS] = {};
	int err = job->exchange(&mine, all, sizeof(mine), job->exchange_arg);

	if (status)
		return status;
	if (err)
		return cc_error(err < 0 ? err : -EIO, "the caller's allgather returned %d", err);
	for (int rank = 0; !err && rank < job->terms.nranks; rank++)
		err = read_card(job, &all[rank], rank);
	*name = all[0].name;
	return err;
}

void cc_decline_exchange(const struct cc_job *job, int err)
{
	if (!job->exchange || job->terms.nranks < 2 || job->terms.nranks > CC_MAX_RANKS)
		return;
	exchange(job, err, false, NULL);
	exchange(job, err, false, NULL);
}

int cc_exchange_venue(struct cc_job *job, struct cc_venue *venue, const struct cc_hello *hello)
{
	int err = hello->note.status;
	bool unreachable = false;

	*venue = (struct cc_venue){ .socket.fd = -1, .directory.fd = -1 };
	if (!err && !job->rank) {
		err = cc_random(&job->name, sizeof(job->name)) ?: cc_venue_open(venue, job);
		err = err ?: cc_venue_claim(venue);
	}
	err = exchange(job, err, false, &job->name);
	if (!err && job->rank) {
		err = cc_venue_open(venue, job) ?: cc_venue_knock(venue, hello);
		unreachable = err == -ECONNREFUSED;
		if (unreachable)
			err = explain_distance(job->rank);
		/* A full backlog is proof enough, and the rank knocks again later. */
		if (err == -EAGAIN)
			err = 0;
	}
	return exchange(job, err, unreachable, &job->name);
}
