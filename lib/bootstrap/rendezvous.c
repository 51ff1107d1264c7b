// SPDX-License-Identifier: MIT
/* Opening a rendezvous, and its allgather. */
#include <string.h>

#include "bootstrap/invitation.h"
#include "bootstrap/rendezvous.h"
#include "channel/tcp/keepalive.h"

/* A rank that has failed tries this long to tell the others. */
#define TELLING_TIME (2 * CC_SEC)
#define CHECK_PERIOD CC_SEC
#define RETRY_PAUSE (5 * CC_MSEC)

/* Returns 0, -ETIMEDOUT, -EHOSTDOWN for a silent host, or -ECONNRESET. It explains nothing. */
static int transfer(int socket, void *data, size_t size, bool receives, uint64_t deadline)
{
	for (size_t done = 0;;) {
		struct pollfd peer = { socket, receives ? POLLIN : POLLOUT, 0 };
		struct cc_poller poller = { &peer, 1, 1, deadline, CHECK_PERIOD };
		int status = receives ? cc_read_more(socket, data, size, &done) :
					cc_write_more(socket, data, size, &done);

		if (status)
			return status < 0 ? -ECONNRESET : 0;
		if (cc_run_time() >= deadline)
			return -ETIMEDOUT;
		if (cc_silent_time(socket) >= CC_SILENCE)
			return -EHOSTDOWN;
		cc_poller_wait(&poller);
	}
}

static int explain_loss(int err, int rank, int timeout_ms)
{
	if (err == -EHOSTDOWN) {
		bool lost[CC_MAX_RANKS] = {};

		lost[rank] = true;
		return cc_explain_silence(lost, rank + 1);
	}
	if (err == -ETIMEDOUT)
		return cc_error(err,
				"rank %d did not go on with set-up within %d ms; it may be stopped, or cut off",
				rank, timeout_ms);
	return cc_error(err, "rank %d died or gave up during set-up; see that rank's output", rank);
}

static bool is_sane(const struct cc_note *note)
{
	return note->protocol == CC_PROTOCOL && note->status <= 0 && note->status >= -UINT16_MAX &&
	       (!note->status || note->text[0]);
}

static int hear_root(struct cc_rendezvous *rendezvous, void *data, size_t size, uint64_t deadline)
{
	const struct cc_job *job = rendezvous->job;
	int socket = rendezvous->sockets[0].fd;
	struct cc_note note;
	int err = transfer(socket, &note, sizeof(note), true, cc_with_roots_grace(deadline));

	if (!err && !data && rendezvous->has_local_socket && note.protocol == CC_PROTOCOL &&
	    note.status == CC_COME_AGAIN)
		return CC_COME_AGAIN;
	if (!err && !is_sane(&note))
		return cc_error(-EPROTO, "rank %d, the root, sent something that makes no sense",
				job->root_address.rank);
	if (!err && note.status)
		return cc_error(note.status, "%.*s", CC_ERROR_MAX - 1, note.text);
	err = err ?: transfer(socket, data, size, true, cc_with_roots_grace(deadline));
	return err ? explain_loss(err, job->root_address.rank, job->timeout_ms) : 0;
}

void cc_rendezvous_adopt(struct cc_rendezvous *rendezvous, int place, struct cc_fd *socket)
{
	cc_keep_alive(socket->fd, CC_CONTROL_IDLE_S);
	cc_fd_move(&rendezvous->sockets[place], socket);
}

void cc_rendezvous_toggle_mask(const struct cc_rendezvous *rendezvous, uint32_t peer,
			       const struct cc_pledge *claim, uint8_t *secret)
{
	const struct cc_identity *identity = &rendezvous->identity;
	struct cc_digest key =
		identity->key_for(identity->key_arg, peer < identity->nranks ? peer : 0);
	struct cc_digest mask = cc_digest_sign(&key, claim, sizeof(*claim));

	for (size_t i = 0; i < sizeof(mask.bytes); i++)
		secret[i] ^= mask.bytes[i];
}

int cc_rendezvous_check_hosts(struct cc_rendezvous *rendezvous)
{
	uint64_t now = cc_run_time(), longest = 0;
	bool lost[CC_MAX_RANKS];

	if (now < rendezvous->next_check)
		return 0;
	rendezvous->next_check = now + CHECK_PERIOD;
	for (int rank = 0; rank < CC_MAX_RANKS; rank++) {
		int socket = rendezvous->sockets[rank].fd;
		uint64_t silence = socket < 0 ? 0 : cc_silent_time(socket);

		/* Hosts that fell silent together were not last heard at the same moment. */
		lost[rank] = silence >= CC_SILENCE / 2;
		longest = max_size(longest, silence);
	}
	return longest < CC_SILENCE ? 0 : cc_explain_silence(lost, CC_MAX_RANKS);
}

struct in6_addr cc_rendezvous_met_at(const struct cc_rendezvous *rendezvous)
{
	struct in6_addr address = {};

	/* Ranks of the root's own host may have come by loopback, and tend to be the first. */
	for (int rank = CC_MAX_RANKS - 1; rank >= 0 && IN6_IS_ADDR_UNSPECIFIED(&address); rank--)
		if (rendezvous->sockets[rank].fd >= 0)
			address = cc_local_address(rendezvous->sockets[rank].fd);
	return address;
}

static struct cc_digest key_for(const void *arg, uint32_t peer)
{
	const struct cc_rendezvous *rendezvous = arg;
	const struct cc_job *job = rendezvous->job;
	const struct cc_invitation *invitation = job->root_address.invitation;

	if (!invitation)
		return rendezvous->key;
	return cc_digest_sign(&invitation->keys[peer], &job->secret, sizeof(job->secret));
}

static int make_identity(struct cc_rendezvous *rendezvous)
{
	struct cc_identity *identity = &rendezvous->identity;
	const struct cc_job *job = rendezvous->job;
	const struct cc_invitation *invitation = job->root_address.invitation;
	uint16_t port = job->root_address.addresses.port;
	struct cc_digest tag = job->tag;

	if (cc_uses_key_file(job))
		cc_digest_add_bytes(&tag, &port, sizeof(port));
	memcpy(identity->tag, &tag, sizeof(identity->tag));
	identity->rank = invitation ? job->launch.rank : job->rank;
	identity->speaker = rendezvous->own.caller;
	identity->nranks = invitation ? invitation->nkeys : 1;
	identity->key_for = key_for;
	identity->key_arg = rendezvous;
	rendezvous->key = job->secret;
	rendezvous->has_key = !cc_uses_key_file(job);
	/* Until the key file has been read, no claim can be right. */
	return rendezvous->has_key ? 0 : cc_random(&rendezvous->key, sizeof(rendezvous->key));
}

static int meet_root(struct cc_rendezvous *rendezvous)
{
	const struct cc_job *job = rendezvous->job;
	int status = job->rank == job->root_address.rank ? cc_rendezvous_host(rendezvous) :
							   cc_rendezvous_reach_root(rendezvous);

	if (status == CC_CONNECTED && job->root_address.invitation) {
		const struct cc_connector *connector = rendezvous->connector;

		memcpy(&rendezvous->roots_secret, connector->answer.rider,
		       sizeof(struct cc_digest));
		cc_rendezvous_toggle_mask(rendezvous, connector->answer.rank, &connector->claim,
					  rendezvous->roots_secret.bytes);
	}
	cc_connector_free(rendezvous->connector);
	rendezvous->connector = NULL;
	return status == CC_CONNECTED ? hear_root(rendezvous, NULL, 0, rendezvous->deadline) :
					status;
}

int cc_rendezvous_open(struct cc_rendezvous *rendezvous, const struct cc_job *job,
		       const struct cc_hello *hello)
{
	uint64_t now = cc_run_time();
	int status;

	*rendezvous = (struct cc_rendezvous){ job, .start = now,
					      .local = { .socket.fd = -1, .directory.fd = -1 } };
	for (int rank = 0; rank < CC_MAX_RANKS; rank++)
		rendezvous->sockets[rank].fd = -1;
	rendezvous->own =
		(struct cc_introduction){ hello->caller,      job->rank,
					  job->params.nranks, job->root_address.rank,
					  hello->note.status, .timeout_ms = job->timeout_ms };
	rendezvous->deadline = min_size(cc_deadline(now, job->timeout_ms),
					hello->note.status ? now + TELLING_TIME : CC_NEVER);
	status = make_identity(rendezvous);
	if (!status && job->root_address.invitation)
		status = cc_random(&rendezvous->roots_secret, sizeof(rendezvous->roots_secret));
	if (status)
		return status;
	cc_rendezvous_open_local_socket(rendezvous);
	while ((status = meet_root(rendezvous)) == CC_COME_AGAIN &&
	       cc_run_time() < rendezvous->deadline) {
		cc_fd_close(&rendezvous->sockets[0]);
		cc_pause(RETRY_PAUSE);
	}
	cc_local_socket_close(&rendezvous->local);
	if (status == CC_COME_AGAIN)
		return cc_error(-ETIMEDOUT,
				"the socket %s stayed busy for %d ms; use an id or another domain",
				rendezvous->local.name, job->timeout_ms);
	return status;
}

void cc_rendezvous_close(struct cc_rendezvous *rendezvous)
{
	for (int rank = 0; rank < CC_MAX_RANKS; rank++)
		cc_fd_close(&rendezvous->sockets[rank]);
	cc_poller_free(&rendezvous->poller);
}

void cc_rendezvous_announce(struct cc_rendezvous *rendezvous, int status)
{
	struct cc_note note;

	cc_note_fill(&note, status, 0);
	for (int rank = 0; rank < CC_MAX_RANKS; rank++)
		if (rendezvous->sockets[rank].fd >= 0)
			cc_message_send(rendezvous->sockets[rank].fd, &note, sizeof(note));
}

/* All at once, so that a slow guest does not hide a dead one. */
static int hear_guests(struct cc_rendezvous *rendezvous, char *all, size_t size, uint64_t deadline)
{
	const struct cc_job *job = rendezvous->job;
	size_t got[CC_MAX_RANKS] = {};

	for (;;) {
		int waiting = -1, err = cc_rendezvous_check_hosts(rendezvous);

		if (err)
			return err;
		cc_poller_reset(&rendezvous->poller, min_size(deadline, rendezvous->next_check));
		for (int rank = 0; rank < job->params.nranks; rank++) {
			int socket = rendezvous->sockets[rank].fd;
			int status = rank == job->rank ? 1 :
							 cc_read_more(socket, all + rank * size,
								      size, &got[rank]);

			if (status < 0)
				return explain_loss(-ECONNRESET, rank, 0);
			if (!status) {
				cc_poller_add(&rendezvous->poller, socket, POLLIN);
				waiting = rank;
			}
		}
		if (waiting < 0)
			return 0;
		if (cc_run_time() >= deadline)
			return explain_loss(-ETIMEDOUT, waiting, job->timeout_ms);
		cc_poller_wait(&rendezvous->poller);
	}
}

static int serve_round(struct cc_rendezvous *rendezvous, const void *mine, char *all, size_t size,
		       uint64_t deadline)
{
	const struct cc_job *job = rendezvous->job;
	int err = hear_guests(rendezvous, all, size, deadline);

	memcpy(all + job->rank * size, mine, size);
	cc_rendezvous_announce(rendezvous, err);
	/* One that has gone meanwhile is found in the next round, or by its neighbours. */
	for (int rank = 0; !err && rank < job->params.nranks; rank++)
		if (rank != job->rank)
			transfer(rendezvous->sockets[rank].fd, all, size * job->params.nranks,
				 false, deadline);
	return err;
}

int cc_rendezvous_exchange(const void *mine, void *all, size_t size, void *arg)
{
	struct cc_rendezvous *rendezvous = arg;
	const struct cc_job *job = rendezvous->job;
	uint64_t deadline = cc_deadline(cc_run_time(), job->timeout_ms);
	int err = rendezvous->failure.status;

	if (err)
		return cc_error(err, "%s", rendezvous->failure.text);
	if (rendezvous->hosting) {
		err = serve_round(rendezvous, mine, all, size, deadline);
	} else {
		/* If the root has gone, it may have said why. */
		transfer(rendezvous->sockets[0].fd, (void *)mine, size, false, deadline);
		err = hear_root(rendezvous, all, size * job->params.nranks, deadline);
	}
	cc_note_fill(&rendezvous->failure, err, 0);
	return err;
}
