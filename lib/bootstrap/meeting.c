// SPDX-License-Identifier: MIT
/* Finding the meeting, and the side of a guest. */
#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "bootstrap/meeting.h"
#include "transport/shm.h"

#define RETRY_PAUSE (2 * CC_MSEC)
/* A rank that has failed tries this long to tell the others. */
#define TELLING_TIME (2 * CC_SEC)
#define POLL_MS 100

static int await_host(int socket, uint64_t deadline)
{
	struct pollfd host = { socket, POLLIN, 0 };

	while (poll(&host, 1, POLL_MS) <= 0)
		if (cc_now() >= deadline)
			return cc_error(
				-ETIMEDOUT,
				"the rank that came first does not answer; it may be stopped");
	return 0;
}

static int hear_verdict(int socket, struct cc_note *verdict, uint64_t deadline)
{
	int err;

	do
		err = await_host(socket, deadline) ?:
			      cc_message_receive(socket, verdict, sizeof(*verdict));
	while (err == -EAGAIN);
	if (err == -ECONNRESET)
		return cc_error(
			err,
			"the rank that came first died or gave up during set-up; see the other ranks' output");
	if (err == -EPROTO)
		return cc_error(err,
				"another rank has another version of collcomm; use one for all");
	if (!err && verdict->status < 0)
		return cc_error(verdict->status, "%s", verdict->text);
	return err ?: verdict->status ? CC_COME_AGAIN : 0;
}

static int take_memory(const struct cc_job *job, int socket, struct cc_transport *transport,
		       uint64_t key, uint64_t deadline)
{
	int err = await_host(socket, deadline)			 ?:
			  cc_shm_receive(transport, key, socket) ?:
			  cc_shm_enter(transport, &job->host);
	struct cc_note note;

	if (!err)
		return 0;
	cc_explain("rank %d failed: %s", job->rank, cc_error_text());
	/* Its leaving would show on the board before the host had read the note. */
	if (transport->ops)
		cc_post_failure(transport, cc_failure(transport->board->origin + 1, job->rank, err),
				cc_error_text());
	cc_note_fill(&note, err, 0);
	cc_message_send(socket, &note, sizeof(note));
	return err;
}

static int visit(const struct cc_job *job, int socket, const struct cc_hello *hello,
		 struct cc_transport *transport, uint64_t deadline)
{
	struct cc_note verdict;

	cc_message_send(socket, hello, sizeof(*hello));
	return hear_verdict(socket, &verdict, deadline) ?:
		       take_memory(job, socket, transport, verdict.key, deadline);
}

/* One attempt: as a guest if someone hosts the meeting, or else as its host. */
static int attend(const struct cc_job *job, struct cc_venue *venue, const struct cc_hello *hello,
		  struct cc_transport *transport, uint64_t deadline)
{
	int err = 0;

	if (venue->socket.fd < 0)
		err = cc_venue_connect(venue);
	if (err == -ECONNREFUSED && !job->exchange)
		err = cc_venue_claim(venue);
	else if (err == -ECONNREFUSED)
		err = cc_error(-ECONNRESET, "rank 0 died or gave up during set-up; see its output");
	if (err)
		return err == -EAGAIN ? CC_COME_AGAIN : err;
	if (!venue->hosting)
		return visit(job, venue->socket.fd, hello, transport, deadline);
	if (hello->note.status)
		cc_explain("%s", hello->note.text);
	return cc_host_meeting(job, venue, transport, deadline, hello->note.status);
}

static int attend_until(const struct cc_job *job, struct cc_venue *venue,
			const struct cc_hello *hello, struct cc_transport *transport)
{
	uint64_t start = cc_now(), deadline = cc_deadline(start, job->timeout_ms);
	int err;

	if (hello->note.status)
		deadline = min_size(deadline, start + TELLING_TIME);
	while ((err = attend(job, venue, hello, transport, deadline)) == CC_COME_AGAIN) {
		cc_fd_close(&venue->socket);
		if (cc_now() >= deadline)
			return cc_error(
				-ETIMEDOUT,
				"the socket %s stayed busy for %d ms; use an id or another domain",
				venue->name, job->timeout_ms);
		cc_nap(RETRY_PAUSE);
	}
	return err;
}

int cc_meet(struct cc_job *job, struct cc_transport *transport, int err)
{
	struct cc_hello hello = { .process = cc_process_token,
				  .rank = job->rank,
				  .terms = job->terms };
	struct cc_venue venue;

	*transport = (struct cc_transport){ .rank = job->rank, .nranks = job->terms.nranks };
	if (job->terms.nranks == 1)
		return err						    ?:
			       cc_shm_create(transport, job->origin, false) ?:
			       cc_shm_enter(transport, &job->host);
	if (err)
		cc_explain("rank %d failed: %s", job->rank, cc_error_text());
	cc_note_fill(&hello.note, err, 0);
	err = job->exchange ? cc_exchange_venue(job, &venue, err) : cc_venue_open(&venue, job);
	err = err ?: attend_until(job, &venue, &hello, transport);
	cc_venue_close(&venue);
	return hello.note.status ? cc_error(hello.note.status, "%s", hello.note.text) : err;
}
