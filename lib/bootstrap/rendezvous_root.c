// SPDX-License-Identifier: MIT
/* The root listens until all ranks have come. */
#include <string.h>

#include "bootstrap/rendezvous.h"

/* After a failure the root stays to tell latecomers. */
#define LINGER (2 * CC_SEC)
#define LINGER_AFTER_DEATH (500 * CC_MSEC)
/* To find out who holds its port. */
#define INQUIRY_TIME CC_SEC

struct reception {
	struct cc_rendezvous *rendezvous;
	const struct cc_job *job;
	struct cc_door door;
	uint64_t callers[CC_MAX_RANKS];
	unsigned int watches[CC_MAX_RANKS];
	int nheard;
	int expected; /* the most ranks that any has spoken of */
	uint64_t end;
	int timeout_ms; /* of the rank whose time ends first */
	struct cc_note verdict;
};

static void fail(struct reception *reception, int err)
{
	if (reception->verdict.status)
		return;
	cc_note_fill(&reception->verdict, err, 0);
	cc_rendezvous_announce(reception->rendezvous, err);
	reception->end =
		min_size(reception->end,
			 cc_run_time() + (err == -ECONNRESET ? LINGER_AFTER_DEATH : LINGER));
}

static int judge(struct reception *reception, int rank, const struct cc_introduction *guest)
{
	const struct cc_job *job = reception->job;
	bool duplicate = reception->callers[rank];

	reception->callers[rank] = guest->caller | 1;
	reception->nheard += !duplicate;
	if (guest->nranks > reception->expected)
		reception->expected = guest->nranks;
	if (guest->status < 0)
		return cc_explain_peers_failure(rank, guest->status);
	if (duplicate)
		return cc_explain_duplicate(rank);
	return cc_check_setting(job, rank, "nranks", job->terms.nranks, guest->nranks) ?:
		       cc_check_setting(job, rank, "root", job->point.rank, guest->root);
}

static void receive(struct reception *reception, struct cc_visitor *visitor)
{
	uint32_t rank = visitor->claim.rank;
	struct cc_introduction guest;
	struct cc_fd socket;
	int err;

	memcpy(&guest, visitor->claim.rider, sizeof(guest));
	/* A rank that has had the verdict is trying again, and will find the next meeting. */
	if (guest.nranks < 1 || guest.nranks > CC_MAX_RANKS || rank >= (uint32_t)guest.nranks ||
	    (reception->verdict.status && reception->callers[rank] == (guest.caller | 1))) {
		cc_door_dismiss(&reception->door, visitor);
		return;
	}
	cc_door_admit(&reception->door, visitor, NULL, &socket);
	err = judge(reception, rank, &guest);
	if (err)
		fail(reception, err);
	if (reception->verdict.status) {
		cc_message_send(socket.fd, &reception->verdict, sizeof(reception->verdict));
		cc_fd_close(&socket);
		return;
	}
	cc_rendezvous_adopt(reception->rendezvous, rank, &socket);
	if (cc_deadline(cc_run_time(), guest.remaining_ms) < reception->end) {
		reception->end = cc_deadline(cc_run_time(), guest.remaining_ms);
		reception->timeout_ms = guest.timeout_ms;
	}
}

/* Guests say nothing until all have come, so anything from one is its end. */
static void watch_guests(struct reception *reception)
{
	struct cc_rendezvous *rendezvous = reception->rendezvous;

	for (int rank = 0; !reception->verdict.status && rank < reception->job->terms.nranks;
	     rank++) {
		size_t got = 0;
		char byte;

		if (rendezvous->sockets[rank].fd >= 0 &&
		    cc_poller_ready(&rendezvous->poller, reception->watches[rank]) &&
		    cc_read_more(rendezvous->sockets[rank].fd, &byte, 1, &got))
			fail(reception, cc_explain_death(rank));
	}
}

static void serve(struct reception *reception)
{
	struct cc_rendezvous *rendezvous = reception->rendezvous;
	struct cc_poller *poller = &rendezvous->poller;
	struct cc_visitor *visitor;
	int err;

	cc_poller_reset(poller, reception->end);
	cc_door_watch(&reception->door, poller);
	if (rendezvous->dialer)
		cc_dialer_watch(rendezvous->dialer, poller);
	for (int rank = 0; !reception->verdict.status && rank < reception->job->terms.nranks;
	     rank++)
		if (rendezvous->sockets[rank].fd >= 0)
			reception->watches[rank] =
				cc_poller_add(poller, rendezvous->sockets[rank].fd, POLLIN);
	cc_poller_wake_by(poller, rendezvous->next_check);
	cc_poller_wait(poller);
	err = cc_rendezvous_check_hosts(rendezvous);
	if (err)
		fail(reception, err);
	watch_guests(reception);
	err = cc_door_greet(&reception->door, poller);
	if (err)
		fail(reception, cc_blame(reception->job->rank, err));
	while ((visitor = cc_door_next(&reception->door, poller)))
		receive(reception, visitor);
}

static void fail_for_absence(struct reception *reception)
{
	int nranks = reception->job->terms.nranks;
	char ranks[CC_RANK_LIST_MAX];
	bool missing[CC_MAX_RANKS];

	for (int rank = 0; rank < nranks; rank++)
		missing[rank] = !reception->callers[rank];
	if (cc_list_ranks(ranks, missing, nranks))
		fail(reception,
		     cc_error(-ETIMEDOUT,
			      "%s of %d did not join within %d ms; check that every rank starts, with the same address, secret and domain",
			      ranks, nranks, reception->timeout_ms));
}

static int listen_at(struct reception *reception, const struct in6_addr *addresses,
		     unsigned int count)
{
	const struct cc_point *point = &reception->job->point;
	int err = -EADDRINUSE;

	for (unsigned int i = 0; err == -EADDRINUSE && i < point->nports; i++) {
		uint16_t port = point->addresses.port + i;

		err = cc_door_open(&reception->door, addresses, count, &port);
	}
	if (err != -EADDRINUSE)
		return err;
	if (point->nports == 1)
		return cc_error(err, "another job or program holds port %u; give this job another",
				point->addresses.port);
	return cc_error(err,
			"other jobs or programs hold all of ports %u to %u; set COLLCOMM_ADDRESS",
			point->addresses.port, point->addresses.port + point->nports - 1);
}

/*
 * A name can mean loopback here and something else to the peers, so only an address that was given
 * as one narrows the listening. If the port is taken, or the address is not this host's, another
 * rank may believe that it is the root: this one then dials too, so that both hear of that.
 */
static int open_door(struct reception *reception)
{
	const struct cc_point *point = &reception->job->point;
	struct cc_addresses root = point->addresses;
	unsigned int narrowed = root.count;
	bool local = root.count;
	struct cc_saved_error cause;
	int err;

	if (!root.count && !cc_resolve(point->host, &root)) {
		for (unsigned int i = 0; i < root.count; i++)
			local |= cc_address_is_local(&root.list[i]);
		narrowed = local && (cc_address_parse(&root.list[0], point->host) ||
				     !strcmp(point->host, "localhost"));
	}
	err = listen_at(reception, root.list, narrowed);
	cause = cc_save_error();
	if (root.count && (err == -EADDRINUSE || (!err && !local)))
		cc_rendezvous_make_dialer(reception->rendezvous, &root);
	cc_restore_error(&cause);
	return err;
}

/* Returns whether another root has let this rank in. */
static bool meets_rival(struct cc_rendezvous *rendezvous)
{
	int status = rendezvous->dialer ? cc_rendezvous_dial(rendezvous) : CC_DIALING;

	if (status < 0) {
		cc_dialer_free(rendezvous->dialer);
		rendezvous->dialer = NULL;
	}
	return status == CC_CONNECTED;
}

static bool is_over(struct reception *reception)
{
	bool late = cc_run_time() >= reception->end;

	if (late)
		fail_for_absence(reception);
	if (!reception->door.nlisteners)
		return late || !reception->rendezvous->dialer;
	return late || reception->nheard >= reception->expected;
}

int cc_rendezvous_host(struct cc_rendezvous *rendezvous)
{
	const struct cc_job *job = rendezvous->job;
	struct reception reception = { rendezvous,
				       job,
				       .nheard = 1,
				       .expected = job->terms.nranks,
				       .end = rendezvous->deadline,
				       .timeout_ms = job->timeout_ms };
	bool displaced = false;
	int err;

	reception.callers[job->rank] = rendezvous->own.caller | 1;
	cc_door_init(&reception.door, &rendezvous->identity);
	err = open_door(&reception);
	if (err) {
		fail(&reception, err);
		reception.end = min_size(reception.end, cc_run_time() + INQUIRY_TIME);
	} else if (rendezvous->own.status) {
		fail(&reception, cc_explain_peers_failure(job->rank, rendezvous->own.status));
	}
	while (!displaced && !is_over(&reception)) {
		serve(&reception);
		displaced = meets_rival(rendezvous);
	}
	/* Before any guest goes on, so that its next init cannot come to this one. */
	cc_door_close(&reception.door);
	if (displaced) {
		for (int rank = 0; rank < job->terms.nranks; rank++)
			cc_fd_close(&rendezvous->sockets[rank]);
		return CC_CONNECTED;
	}
	if (reception.verdict.status)
		return cc_error(reception.verdict.status, "%s", reception.verdict.text);
	rendezvous->hosting = true;
	cc_rendezvous_announce(rendezvous, 0);
	return 0;
}
