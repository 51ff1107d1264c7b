// SPDX-License-Identifier: MIT
/*
 * Meeting through the caller's allgather, in two rounds. The first spreads a random name at which
 * rank 0 already listens, so a rank that cannot connect knows at once. The second tells the rest of
 * that. If any could not, two more rounds spread the key of a domain in the module, and tell who
 * could join it; if some cannot, they are on several hosts. Every rank takes part in both rounds of
 * a pair, whatever has failed.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bootstrap/meeting.h"
#include "transport/kmod.h"

struct card {
	uint32_t protocol;
	int32_t status;
	int32_t unreachable; /* it could not get to rank 0 */
	int32_t rank;
	int32_t shares; /* it allows shm or kmod */
	struct cc_terms terms;
	struct cc_digest name;
	struct cc_kmod_key key;
};

_Static_assert(sizeof(struct card) <= CC_EXCHANGE_BYTES, "a split has no room for more");

/* What a round has shown, if no rank has failed. */
struct news {
	struct card first; /* rank 0's */
	int unreachable; /* the first such rank, or -1 */
	bool apart; /* by their settings */
};

static int read_card(const struct cc_job *job, const struct card *card, int rank)
{
	if (card->protocol != CC_PROTOCOL)
		return cc_error(-EPROTO,
				"the exchange function gave nothing for rank %d, or that rank has another version of collcomm",
				rank);
	if (card->status < 0)
		return cc_explain_peers_failure(rank, card->status);
	if (card->rank != rank || card->terms.nranks != job->terms.nranks)
		return cc_error(-EPROTO,
				"the exchange function's rank %d of %d is configured as rank %d of %d",
				rank, job->terms.nranks, card->rank, card->terms.nranks);
	return cc_check_terms(job, rank, &card->terms);
}

int cc_call_exchange(const struct cc_job *job, const void *mine, void *all, size_t size)
{
	int err = job->exchange(mine, all, size, job->exchange_arg);

	if (!err || job->exchange_explains)
		return err;
	return cc_error(err < 0 ? err : -EIO, "the caller's allgather returned %d", err);
}

/* Returns @mine's status if that is an error, or else the first peer's. */
static int exchange(const struct cc_job *job, struct card mine, struct news *news)
{
	struct card all[CC_MAX_RANKS] = {};
	struct cc_saved_error own = cc_save_error();
	int err;

	mine.shares = job->allows_shm || job->allows_kmod;
	mine.protocol = CC_PROTOCOL;
	mine.rank = job->rank;
	mine.terms = job->terms;
	mine.name = job->name;
	err = cc_call_exchange(job, &mine, all, sizeof(mine));
	*news = (struct news){ all[0], -1, false };
	if (mine.status)
		return cc_error(mine.status, "%s", own.text);
	for (int rank = 0; !err && rank < job->terms.nranks; rank++) {
		err = read_card(job, &all[rank], rank);
		news->apart |= !all[rank].shares ||
			       !cc_digest_equal(&all[rank].terms.host_id, &job->terms.host_id);
		if (all[rank].unreachable && news->unreachable < 0)
			news->unreachable = rank;
	}
	return err;
}

void cc_decline_exchange(const struct cc_job *job, int err)
{
	struct news news;

	if (!job->exchange || job->terms.nranks < 2 || job->terms.nranks > CC_MAX_RANKS)
		return;
	exchange(job, (struct card){ .status = err }, &news);
	exchange(job, (struct card){ .status = err }, &news);
}

/* If some rank cannot, this says why in @obstacle, and leaves the transport without operations. */
static int meet_in_module(const struct cc_job *job, struct cc_transport *transport,
			  struct cc_saved_error *obstacle)
{
	struct card mine = {};
	struct news news;
	int off = cc_open_kmod(job, transport), err;

	if (!off && !job->rank)
		off = cc_kmod_create(transport, &mine.key);
	if (!off && !job->rank)
		cc_start_counters(transport, job->origin);
	mine.unreachable = off;
	err = exchange(job, mine, &news);
	if (!err && news.unreachable < 0) {
		off = job->rank ? cc_kmod_join(transport, &news.first.key) : 0;
		if (!off) {
			cc_kmod_activate(transport);
			cc_enter_board(transport, &job->host);
		}
	}
	err = exchange(job, (struct card){ .status = err, .unreachable = off }, &news);
	if (err || news.unreachable >= 0)
		cc_kmod_close(transport);
	if (!err && news.unreachable >= 0)
		snprintf(obstacle->text, sizeof(obstacle->text), "kmod is off on rank %d: %.140s",
			 off ? job->rank : news.unreachable,
			 off ? cc_error_text() : "see that rank's error");
	return err;
}

static int meet_without_socket(struct cc_job *job, struct cc_venue *venue, struct cc_hello *hello,
			       struct cc_transport *transport, int distant)
{
	struct cc_saved_error obstacle;
	int err = meet_in_module(job, transport, &obstacle);

	if (err || transport->ops)
		return err;
	err = cc_meet_across_hosts(job, venue, hello, transport);
	if (err != -ENODEV)
		return err;
	return cc_error(err,
			"rank %d shares no memory with rank 0, and no network serves (%.200s); containers of one host can share %s or a COLLCOMM_SOCKET_DIR (%s)",
			distant, cc_save_error().text, CC_KMOD_DEVICE, obstacle.text);
}

int cc_exchange_venue(struct cc_job *job, struct cc_venue *venue, struct cc_hello *hello,
		      struct cc_transport *transport)
{
	int err = hello->note.status;
	bool unreachable = false;
	struct news news;

	*venue = (struct cc_venue){ .socket.fd = -1, .directory.fd = -1 };
	if (!err && !job->rank) {
		err = cc_random(&job->name, sizeof(job->name));
		err = err ?: cc_venue_open(venue, &job->name, job->socket_dir);
		err = err ?: cc_venue_claim(venue);
	}
	err = exchange(job, (struct card){ .status = err }, &news);
	job->name = news.first.name;
	if (!err && news.apart)
		return cc_meet_across_hosts(job, venue, hello, transport);
	if (!err && job->rank) {
		err = cc_venue_open(venue, &job->name, job->socket_dir) ?:
			      cc_venue_knock(venue, hello);
		unreachable = err == -ECONNREFUSED;
		/* A full backlog is proof enough, and the rank knocks again later. */
		if (unreachable || err == -EAGAIN)
			err = 0;
	}
	err = exchange(job, (struct card){ .status = err, .unreachable = unreachable }, &news);
	if (err || news.unreachable < 0)
		return err;
	return meet_without_socket(job, venue, hello, transport, news.unreachable);
}
