// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "transport/board.h"
#include "transport/handshake.h"

/* An address has this head start on the next. */
#define STAGGER (100 * CC_MSEC)
#define FIRST_PAUSE (2 * CC_MSEC)
#define LONGEST_PAUSE (250 * CC_MSEC)
/* The kernel's own retries come ever more rarely, and a host that has just come up would wait. */
#define SILENCE (5 * CC_SEC)
/* A door dismisses visitors when it is crowded. */
#define MAX_DISMISSALS 30

/* What an attempt can meet, besides the kernel's errors. */
#define STRANGER (-EBADMSG)
#define OTHER_JOB (-EADDRINUSE)
#define OTHER_SECRET (-EACCES)
#define OTHER_VERSION (-EPROTO)
#define ITSELF (-ELOOP)
#define SILENT (-ETIME)

struct cc_dialer *cc_dialer_make(const struct cc_identity *identity, uint32_t callee,
				 const struct cc_addresses *addresses, unsigned int nports)
{
	size_t count = (size_t)addresses->count * nports;
	struct cc_dialer *dialer = calloc(1, sizeof(*dialer) + count * sizeof(dialer->attempts[0]));
	uint64_t now = cc_run_time();

	if (!dialer)
		return NULL;
	dialer->identity = identity;
	dialer->callee = callee;
	dialer->nattempts = count;
	for (size_t i = 0; i < count; i++)
		dialer->attempts[i] = (struct cc_attempt){ .socket.fd = -1,
							   .address = addresses->list[i / nports],
							   .port = addresses->port + i % nports,
							   .due = now + i * STAGGER / nports };
	return dialer;
}

void cc_dialer_free(struct cc_dialer *dialer)
{
	for (unsigned int i = 0; dialer && i < dialer->nattempts; i++)
		cc_fd_close(&dialer->attempts[i].socket);
	free(dialer);
}

void cc_dialer_watch(struct cc_dialer *dialer, struct cc_poller *poller)
{
	for (unsigned int i = 0; i < dialer->nattempts; i++) {
		struct cc_attempt *attempt = &dialer->attempts[i];

		if (dialer->chosen && attempt != dialer->chosen)
			continue;
		if (attempt->socket.fd >= 0)
			attempt->watch = cc_poller_add(poller, attempt->socket.fd, POLLIN);
		cc_poller_wake_by(poller, attempt->due);
	}
}

static void give_up(struct cc_dialer *dialer, struct cc_attempt *attempt, int err)
{
	bool dismissed = (err == -ECONNRESET || err == -EPIPE) && attempt->tries < MAX_DISMISSALS;
	uint64_t pause = min_size(FIRST_PAUSE << min_size(attempt->tries / 2, 16), LONGEST_PAUSE);

	cc_fd_close(&attempt->socket);
	attempt->error = err;
	attempt->due = dismissed || (dialer->persistent && err != ITSELF) ? cc_run_time() + pause :
									    CC_NEVER;
	if (attempt == dialer->chosen)
		dialer->chosen = NULL;
	if (attempt + 1 < dialer->attempts + dialer->nattempts && !attempt[1].tries)
		attempt[1].due = 0;
}

static int hear_greeting(const struct cc_dialer *dialer, struct cc_attempt *attempt)
{
	const struct cc_greeting *greeting = &attempt->greeting;
	int status = cc_read_more(attempt->socket.fd, &attempt->greeting, sizeof(*greeting),
				  &attempt->got);

	if (memcmp(greeting->magic, CC_MAGIC, min_size(attempt->got, sizeof(greeting->magic))) != 0)
		return STRANGER;
	if (attempt->got >= offsetof(struct cc_greeting, rank) && greeting->protocol != CC_PROTOCOL)
		return OTHER_VERSION;
	if (status != 1)
		return status;
	if (memcmp(greeting->tag, dialer->identity->tag, sizeof(greeting->tag)) != 0 ||
	    (dialer->callee != CC_ANYBODY && greeting->rank != dialer->callee))
		return OTHER_JOB;
	return greeting->speaker == dialer->identity->speaker ? ITSELF : 1;
}

/* Returns 1 once the callee has greeted. */
static int advance(const struct cc_dialer *dialer, struct cc_attempt *attempt,
		   const struct cc_poller *poller)
{
	uint64_t now = cc_run_time();
	int status = 0;

	if (attempt->socket.fd >= 0) {
		if (cc_poller_ready(poller, attempt->watch))
			status = hear_greeting(dialer, attempt);
		return !status && now >= attempt->due ? SILENT : status;
	}
	if (now < attempt->due)
		return 0;
	attempt->tries++;
	attempt->got = 0;
	attempt->due = dialer->persistent ? now + SILENCE : CC_NEVER;
	return cc_connect(&attempt->socket, &attempt->address, attempt->port);
}

int cc_dialer_claim(struct cc_dialer *dialer, uint32_t lane)
{
	struct cc_pledge *claim = &dialer->claim;
	int err = cc_random(claim->nonce, sizeof(claim->nonce));
	size_t sent = 0;

	claim->rank = dialer->identity->rank;
	claim->lane = lane;
	claim->signature = cc_sign_pledge(dialer->identity, &dialer->chosen->greeting, NULL, claim);
	/* A new socket has room for it. If it has been closed, the next read will say so. */
	if (!err)
		cc_write_more(dialer->chosen->socket.fd, claim, sizeof(*claim), &sent);
	dialer->got = 0;
	return err;
}

static int hear_answer(struct cc_dialer *dialer)
{
	int status = cc_read_more(dialer->chosen->socket.fd, &dialer->answer,
				  sizeof(dialer->answer), &dialer->got);
	struct cc_digest right;

	if (status != 1)
		return status;
	right = cc_sign_pledge(dialer->identity, &dialer->chosen->greeting, &dialer->claim,
			       &dialer->answer);
	return cc_digest_equal(&right, &dialer->answer.signature) ? 1 : OTHER_SECRET;
}

static void choose(struct cc_dialer *dialer, struct cc_attempt *chosen)
{
	for (unsigned int i = 0; i < dialer->nattempts; i++) {
		struct cc_attempt *other = &dialer->attempts[i];

		if (other != chosen && other->socket.fd >= 0) {
			cc_fd_close(&other->socket);
			other->due = 0;
		}
	}
	dialer->chosen = chosen;
	chosen->due = CC_NEVER;
}

static const char *describe(const struct cc_attempt *attempt, char *room, size_t size)
{
	switch (attempt->error) {
	case STRANGER:
		return "another program holds that port";
	case OTHER_JOB:
		return "another job or domain holds that port";
	case OTHER_SECRET:
		return "a job with another secret holds that port";
	case OTHER_VERSION:
		snprintf(room, size,
			 "it speaks version %u of collcomm's protocol, and this rank %u; use one version for all",
			 attempt->greeting.protocol, CC_PROTOCOL);
		return room;
	case 0:
	case SILENT:
		return "no answer";
	default:
		return strerror_r(-attempt->error, room, size);
	}
}

static bool is_telling(int err)
{
	return err == OTHER_SECRET || err == OTHER_VERSION;
}

void cc_dialer_explain(const struct cc_dialer *dialer)
{
	bool first = true;
	char room[128];

	for (unsigned int i = 0; i < dialer->nattempts; i++) {
		const struct cc_attempt *attempt = &dialer->attempts[i];

		/* Of a range, the first port stands for the rest. */
		if (attempt->port != dialer->attempts[0].port && !is_telling(attempt->error))
			continue;
		cc_explain("%s%s%s: %s", first ? "" : cc_error_text(), first ? "" : "; ",
			   cc_address_text(&attempt->address, attempt->port).text,
			   describe(attempt, room, sizeof(room)));
		first = false;
	}
}

static int judge(const struct cc_dialer *dialer)
{
	int verdict = -ECONNREFUSED;
	bool trying = false;

	for (unsigned int i = 0; i < dialer->nattempts; i++) {
		const struct cc_attempt *attempt = &dialer->attempts[i];
		int err = attempt->error;
		bool taken = is_telling(err) || err == STRANGER || err == OTHER_JOB;

		if (err == -EMFILE || err == -ENFILE || err == -ENOMEM ||
		    (taken && dialer->persistent && !dialer->shares_ports)) {
			verdict = taken && !is_telling(err) ? -EADDRINUSE : err;
			trying = false;
			break;
		}
		trying |= attempt->socket.fd >= 0 || attempt->due != CC_NEVER;
		if (!taken && err != -ECONNREFUSED)
			verdict = -EHOSTUNREACH;
	}
	if (trying)
		return CC_DIALING;
	cc_dialer_explain(dialer);
	return verdict;
}

int cc_dialer_step(struct cc_dialer *dialer, const struct cc_poller *poller)
{
	if (dialer->chosen) {
		int status = hear_answer(dialer);

		if (status >= 0)
			return status ? CC_CONNECTED : CC_DIALING;
		give_up(dialer, dialer->chosen, status);
	}
	for (unsigned int i = 0; i < dialer->nattempts; i++) {
		int status = advance(dialer, &dialer->attempts[i], poller);

		if (status == 1) {
			choose(dialer, &dialer->attempts[i]);
			return CC_GREETED;
		}
		if (status)
			give_up(dialer, &dialer->attempts[i], status);
	}
	return judge(dialer);
}
