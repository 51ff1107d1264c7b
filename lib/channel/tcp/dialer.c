// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "channel/board.h"
#include "channel/tcp/handshake.h"
#include "channel/tcp/keepalive.h"

/* Each of the best addresses has this head start on the next, and the rest follow quickly. */
#define STAGGER (100 * CC_MSEC)
#define BEST_ADDRESSES 3U
#define QUICK_STAGGER (10 * CC_MSEC)
/* With more addresses than this, a silent one is left early, so that few sockets are open. */
#define FEW_ADDRESSES 8
#define SHORT_SILENCE (300 * CC_MSEC)
#define MAX_SHORT_SILENCES 4
/* Once the best address has refused, the callee has probably gone. The rest get this long. */
#define AFTER_REFUSAL (2 * CC_SEC)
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

static uint64_t delay_of(size_t address)
{
	size_t best = min_size(address, BEST_ADDRESSES);

	return best * STAGGER + (address - best) * QUICK_STAGGER;
}

struct cc_dialer *cc_dialer_make(const struct cc_identity *identity, uint32_t callee,
				 const struct cc_addresses *addresses, unsigned int nports)
{
	size_t count = (size_t)addresses->count * nports;
	struct cc_dialer *dialer = calloc(1, sizeof(*dialer) + count * sizeof(dialer->attempts[0]));
	uint64_t now = cc_run_time(), next_port;

	if (!dialer)
		return NULL;
	dialer->identity = identity;
	dialer->callee = callee;
	dialer->has_many = addresses->count > FEW_ADDRESSES;
	dialer->since = now;
	dialer->until = now + CC_SILENCE;
	dialer->nattempts = count;
	next_port = dialer->has_many ? delay_of(addresses->count) : STAGGER / nports;
	for (size_t i = 0; i < count; i++)
		dialer->attempts[i] = (struct cc_attempt){
			.socket.fd = -1,
			.address = addresses->list[i / nports],
			.port = addresses->port + i % nports,
			.due = now + delay_of(i / nports) + i % nports * next_port,
		};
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

/* What a link that is out for a moment gives. */
static bool is_outage(const struct cc_dialer *dialer, int err)
{
	if (err == -ENETUNREACH || err == -EADDRNOTAVAIL)
		return !dialer->needs_route;
	return err == SILENT || err == -ETIMEDOUT || err == -EHOSTUNREACH || err == -EHOSTDOWN ||
	       err == -ENETDOWN;
}

static bool tries_again(const struct cc_dialer *dialer, const struct cc_attempt *attempt, int err)
{
	if ((err == -ECONNRESET || err == -EPIPE) && attempt->tries < MAX_DISMISSALS)
		return true;
	if (dialer->persistent)
		return err != ITSELF;
	return is_outage(dialer, err) && cc_run_time() < dialer->until;
}

static void give_up(struct cc_dialer *dialer, struct cc_attempt *attempt, int err)
{
	uint64_t pause = min_size(FIRST_PAUSE << min_size(attempt->tries / 2, 16), LONGEST_PAUSE);
	uint64_t now = cc_run_time();

	if (err == SILENT && dialer->has_many && !attempt->accepted)
		pause = dialer->nattempts * QUICK_STAGGER;
	if (err == -ECONNREFUSED && attempt == dialer->attempts)
		dialer->until = min_size(dialer->until, now + AFTER_REFUSAL);
	dialer->answered |= err == -ECONNREFUSED || err == -ECONNRESET || attempt->got;
	cc_fd_close(&attempt->socket);
	attempt->error = err;
	attempt->due = tries_again(dialer, attempt, err) ? now + pause : CC_NEVER;
	if (attempt == dialer->chosen)
		dialer->chosen = NULL;
	if (err != SILENT && attempt + 1 < dialer->attempts + dialer->nattempts &&
	    !attempt[1].tries)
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

/* A callee that is stopped or slow does not greet, but its kernel has accepted the connection. */
static int await_greeting(struct cc_dialer *dialer, struct cc_attempt *attempt, uint64_t now)
{
	if (attempt->accepted || !cc_is_connected(attempt->socket.fd))
		return SILENT;
	attempt->accepted = true;
	dialer->answered = true;
	attempt->due = dialer->persistent ? now + SILENCE : CC_NEVER;
	return 0;
}

static bool holds_socket(const struct cc_dialer *dialer)
{
	for (unsigned int i = 0; i < dialer->nattempts; i++)
		if (dialer->attempts[i].socket.fd >= 0)
			return true;
	return false;
}

static int start_attempt(struct cc_dialer *dialer, struct cc_attempt *attempt, uint64_t now)
{
	int err = cc_connect(&attempt->socket, &attempt->address, attempt->port);

	/* It waits for the descriptor of another attempt, which may make it needless. */
	if ((err == -EMFILE || err == -ENFILE) && holds_socket(dialer)) {
		attempt->due = now + QUICK_STAGGER;
		return 0;
	}
	/* Every address gets one fair try, however late a busy process comes to it. */
	if (!attempt->tries++)
		dialer->until = max_size(dialer->until, now + SHORT_SILENCE);
	attempt->got = 0;
	attempt->accepted = false;
	attempt->due = now + SILENCE;
	if (dialer->has_many)
		attempt->due = now + min_size(attempt->tries, MAX_SHORT_SILENCES) * SHORT_SILENCE;
	return err;
}

/* Returns 1 once the callee has greeted. */
static int advance(struct cc_dialer *dialer, struct cc_attempt *attempt,
		   const struct cc_poller *poller, uint64_t now)
{
	bool late = now >= attempt->due ||
		    (!dialer->persistent && !attempt->accepted && now >= dialer->until);
	int status = 0;

	if (attempt->socket.fd < 0)
		return now >= attempt->due ? start_attempt(dialer, attempt, now) : 0;
	if (cc_poller_ready(poller, attempt->watch))
		status = hear_greeting(dialer, attempt);
	return !status && late ? await_greeting(dialer, attempt, now) : status;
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
	dialer->answered = true;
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
	case -EMFILE:
		return "Too many open files; raise the limit on open files (ulimit -n)";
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

/* A message has room for only a few, so these are the first ones and any that say more. */
void cc_dialer_explain(const struct cc_dialer *dialer)
{
	unsigned int shown = 0, left_out = 0;
	char room[128];

	for (unsigned int i = 0; i < dialer->nattempts; i++) {
		const struct cc_attempt *attempt = &dialer->attempts[i];
		bool telling = is_telling(attempt->error) || cc_is_shortage(attempt->error);

		/* Of a range, the first port stands for the rest. */
		if (attempt->port != dialer->attempts[0].port && !is_telling(attempt->error))
			continue;
		if (shown >= BEST_ADDRESSES + telling) {
			left_out++;
			continue;
		}
		cc_explain("%s%s%s: %s", shown ? cc_error_text() : "", shown ? "; " : "",
			   cc_address_text(&attempt->address, attempt->port).text,
			   describe(attempt, room, sizeof(room)));
		shown++;
	}
	if (left_out)
		cc_explain("%s; and %u more", cc_error_text(), left_out);
}

static int judge(const struct cc_dialer *dialer)
{
	bool best_refused = dialer->attempts[0].error == -ECONNREFUSED;
	int verdict = -ECONNREFUSED;
	bool trying = false;

	for (unsigned int i = 0; i < dialer->nattempts; i++) {
		const struct cc_attempt *attempt = &dialer->attempts[i];
		int err = attempt->error;
		bool taken = is_telling(err) || err == STRANGER || err == OTHER_JOB;

		if (cc_is_shortage(err) || (taken && dialer->persistent && !dialer->shares_ports)) {
			verdict = taken && !is_telling(err) ? -EADDRINUSE : err;
			trying = false;
			break;
		}
		trying |= attempt->socket.fd >= 0 || attempt->due != CC_NEVER;
		if (!taken && err != -ECONNREFUSED && !(best_refused && is_outage(dialer, err)))
			verdict = -EHOSTUNREACH;
	}
	if (trying)
		return CC_DIALING;
	cc_dialer_explain(dialer);
	return verdict;
}

int cc_dialer_step(struct cc_dialer *dialer, const struct cc_poller *poller)
{
	uint64_t now = cc_run_time();

	if (dialer->chosen) {
		int status = hear_answer(dialer);

		if (status >= 0)
			return status ? CC_CONNECTED : CC_DIALING;
		give_up(dialer, dialer->chosen, status);
	}
	for (unsigned int i = 0; i < dialer->nattempts; i++) {
		int status = advance(dialer, &dialer->attempts[i], poller, now);

		if (status == 1) {
			choose(dialer, &dialer->attempts[i]);
			return CC_GREETED;
		}
		if (status)
			give_up(dialer, &dialer->attempts[i], status);
	}
	return judge(dialer);
}
