// SPDX-License-Identifier: MIT
/*
 * Meeting through the caller's allgather, in two rounds. The first spreads a random name at which
 * rank 0 already listens, so a rank that cannot connect knows at once that it is on another host.
 * The second tells the rest of that. A rank takes part in a round even if it has failed.
 */
#include <errno.h>
#include <string.h>

#include "bootstrap/meeting.h"

struct card {
	uint32_t protocol;
	int32_t status;
	int32_t rank;
	int32_t nranks;
	struct cc_digest name;
};

static int read_card(const struct cc_job *job, const struct card *card, int rank)
{
	char reason[128];

	if (card->protocol != CC_PROTOCOL)
		return cc_error(
			-EPROTO,
			"the exchange function gave nothing for rank %d, or that rank has another version of collcomm",
			rank);
	if (card->status == -ENODEV)
		return cc_error(
			-ENODEV,
			"rank %d shares no memory with rank 0, and this version has no transport between hosts; across containers, set COLLCOMM_SOCKET_DIR",
			rank);
	if (card->status < 0)
		return cc_error(card->status == -EINVAL ? -EPROTO : card->status,
				"rank %d failed during set-up: %s; see that rank's error", rank,
				strerror_r(-card->status, reason, sizeof(reason)));
	if (card->rank != rank || card->nranks != job->terms.nranks)
		return cc_error(
			-EPROTO,
			"the exchange function's rank %d of %d is configured as rank %d of %d",
			rank, job->terms.nranks, card->rank, card->nranks);
	return 0;
}

/* Returns this rank's @status if that is an error, or else the first peer's. */
static int exchange(const struct cc_job *job, int status, struct cc_digest *name)
{
	struct card mine = { CC_PROTOCOL, status, job->rank, job->terms.nranks, job->name };
	struct card all[CC_MAX_RANKS] = {};
	int err = job->exchange(&mine, all, sizeof(mine), job->exchange_arg);

	if (status)
		return status;
	if (err)
		return cc_error(err < 0 ? err : -EIO, "the exchange function returned %d", err);
	for (int rank = 0; !err && rank < job->terms.nranks; rank++)
		err = read_card(job, &all[rank], rank);
	*name = all[0].name;
	return err;
}

void cc_decline_exchange(const struct cc_job *job, int err)
{
	if (job->exchange && job->terms.nranks > 1 && job->terms.nranks <= CC_MAX_RANKS)
		exchange(job, err, NULL);
}

int cc_exchange_venue(struct cc_job *job, struct cc_venue *venue, int err)
{
	*venue = (struct cc_venue){ .socket.fd = -1, .directory.fd = -1 };
	if (!err && !job->rank)
		err = cc_random(&job->name, sizeof(job->name)) ?:
			      cc_venue_open(venue, job)	       ?:
								 cc_venue_bind(venue);
	err = exchange(job, err, &job->name);
	if (err)
		return err;
	if (job->rank)
		err = cc_venue_open(venue, job) ?: cc_venue_connect(venue);
	/* A full backlog is proof enough, and the rank connects later. */
	if (err == -EAGAIN) {
		cc_fd_close(&venue->socket);
		err = 0;
	} else if (err == -ECONNREFUSED) {
		err = read_card(job, &(struct card){ CC_PROTOCOL, .status = -ENODEV }, job->rank);
	}
	return exchange(job, err, &job->name);
}
