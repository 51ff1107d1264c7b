// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/exiting.h"
#include "base/process.h"
#include "base/yield.h"
#include "stream/stream.h"
#include "health/census.h"

/* A waiter often shares its CPU with the proxy, so it yields, and not for long. */
#define LINGER (100 * CC_USEC)

void cc_stream_init(struct collcomm_stream *stream)
{
	stream->process = cc_process_token;
	stream->queued = 0;
	stream->dealing = false;
	stream->completed = 0;
	stream->unreported = UINT64_MAX;
	stream->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	stream->reached = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	TAILQ_INIT(&stream->hooks);
	stream->sleepers = 0;
	stream->collected = 0;
	stream->references = 0;
	stream->first.err = 0;
	stream->latest.err = 0;
}

void cc_stream_exit(struct collcomm_stream *stream)
{
	/* The thread that completed the last operation may not have let go yet. */
	pthread_mutex_lock(&stream->lock);
	pthread_mutex_unlock(&stream->lock);
	pthread_mutex_destroy(&stream->lock);
	pthread_cond_destroy(&stream->reached);
}

struct collcomm_stream *cc_stream_create(void)
{
	struct collcomm_stream *stream = malloc(sizeof(*stream));

	if (!stream)
		return NULL;
	cc_stream_init(stream);
	stream->references = 1;
	return stream;
}

bool cc_stream_get(struct collcomm_stream *stream)
{
	return READ_ONCE(stream->references) &&
	       __atomic_add_fetch(&stream->references, 1, __ATOMIC_RELAXED);
}

void cc_stream_put(struct collcomm_stream *stream)
{
	/* Orders this holder's uses before the freeing. Pairs with itself in the other holders. */
	if (__atomic_sub_fetch(&stream->references, 1, __ATOMIC_ACQ_REL))
		return;
	/* A forked child may find the lock held. */
	if (stream->process == cc_process_token)
		cc_stream_exit(stream);
	free(stream);
}

static void count_completion(struct collcomm_stream *stream)
{
	/* Publishes the operation's results. Pairs with the acquire in cc_stream_reached(). */
	smp_store_release(&stream->completed, stream->completed + 1);
}

static void unlink_hook(struct collcomm_stream *stream, struct cc_hook *hook)
{
	TAILQ_REMOVE(&stream->hooks, hook, link);
	hook->linked = false;
}

static void fire_hooks(struct collcomm_stream *stream)
{
	struct cc_hook *hook;

	while ((hook = TAILQ_FIRST(&stream->hooks)) && hook->ticket <= stream->completed) {
		unlink_hook(stream, hook);
		hook->fire(stream, hook);
	}
}

static void wake_waiters(struct collcomm_stream *stream, struct cc_hook *hook)
{
	pthread_cond_broadcast(&stream->reached);
}

/* A waiter must not wait for a callback that has its ticket, and so came after it. */
static bool fires_before(const struct cc_hook *hook, const struct cc_hook *other)
{
	return hook->ticket < other->ticket ||
	       (hook->ticket == other->ticket && hook->fire == wake_waiters);
}

static void add_hook(struct collcomm_stream *stream, struct cc_hook *hook)
{
	struct cc_hook *earlier = TAILQ_LAST(&stream->hooks, cc_hooks);

	if (earlier && fires_before(hook, TAILQ_FIRST(&stream->hooks)))
		earlier = NULL;
	while (earlier && fires_before(hook, earlier))
		earlier = TAILQ_PREV(earlier, cc_hooks, link);
	if (earlier)
		TAILQ_INSERT_AFTER(&stream->hooks, earlier, hook, link);
	else
		TAILQ_INSERT_HEAD(&stream->hooks, hook, link);
	hook->linked = true;
	/* If its time has not come, any hooks that are due belong to a thread in a callback. */
	if (hook->ticket <= stream->completed)
		fire_hooks(stream);
}

void cc_stream_hook(struct collcomm_stream *stream, struct cc_hook *hook)
{
	pthread_mutex_lock(&stream->lock);
	add_hook(stream, hook);
	pthread_mutex_unlock(&stream->lock);
}

void cc_stream_unhook(struct collcomm_stream *stream, struct cc_hook *hook)
{
	pthread_mutex_lock(&stream->lock);
	if (hook->linked)
		unlink_hook(stream, hook);
	pthread_mutex_unlock(&stream->lock);
}

void cc_stream_complete(struct collcomm_stream *stream)
{
	pthread_mutex_lock(&stream->lock);
	count_completion(stream);
	fire_hooks(stream);
	pthread_mutex_unlock(&stream->lock);
}

static void complete_failed(struct collcomm_stream *stream, struct cc_hook *hook)
{
	free(hook->arg);
	count_completion(stream);
}

static void note_error(struct cc_stream_error *error, uint64_t ticket, int err, const char *text)
{
	error->err = err;
	error->ticket = ticket;
	snprintf(error->text, sizeof(error->text), "%s", text);
}

void cc_stream_fail(struct collcomm_stream *stream, uint64_t ticket, int err, const char *text)
{
	pthread_mutex_lock(&stream->lock);
	if (!stream->first.err)
		note_error(&stream->first, ticket, err, text);
	stream->first.ticket = min_size(stream->first.ticket, ticket);
	WRITE_ONCE(stream->unreported, min_size(stream->unreported, ticket));
	if (!stream->latest.err || stream->latest.ticket < ticket)
		note_error(&stream->latest, ticket, err, text);
	pthread_mutex_unlock(&stream->lock);
}

void cc_stream_drop(struct collcomm_stream *stream, struct cc_hook *hook, void *memory)
{
	hook->fire = complete_failed;
	hook->arg = memory;
	cc_stream_hook(stream, hook);
}

static int read_status(const struct collcomm_stream *stream, uint64_t ticket)
{
	if (!stream->first.err || stream->first.ticket >= ticket)
		return 0;
	return cc_error(stream->first.err, "%s", stream->first.text);
}

int cc_stream_status(struct collcomm_stream *stream, uint64_t ticket)
{
	int err;

	pthread_mutex_lock(&stream->lock);
	stream->collected = max_size(stream->collected, ticket);
	if (stream->unreported < ticket)
		WRITE_ONCE(stream->unreported,
			   stream->latest.ticket < ticket ? UINT64_MAX : ticket);
	err = read_status(stream, ticket);
	pthread_mutex_unlock(&stream->lock);
	return err;
}

bool cc_stream_is_collected(struct collcomm_stream *stream, uint64_t ticket)
{
	bool collected;

	pthread_mutex_lock(&stream->lock);
	collected = ticket < stream->collected;
	pthread_mutex_unlock(&stream->lock);
	return collected;
}

static int read_uncollected(const struct collcomm_stream *stream,
			    const struct cc_stream_error *error)
{
	if (!error->err || error->ticket < stream->collected)
		return 0;
	return cc_error(error->err, "%s", error->text);
}

int cc_stream_uncollected(struct collcomm_stream *stream)
{
	int err;

	pthread_mutex_lock(&stream->lock);
	err = read_uncollected(stream, &stream->first) ?: read_uncollected(stream, &stream->latest);
	pthread_mutex_unlock(&stream->lock);
	return err;
}

struct callback {
	struct cc_hook hook;
	collcomm_callback_fn function;
};

/* It has a ticket of its own, so nothing later starts, and the stream is not freed, meanwhile. */
static void call_back(struct collcomm_stream *stream, struct cc_hook *hook)
{
	struct callback *callback = container_of(hook, struct callback, hook);
	int status = read_status(stream, hook->ticket);

	pthread_mutex_unlock(&stream->lock);
	cc_in_callback = true;
	callback->function(status, hook->arg);
	cc_in_callback = false;
	free(callback);
	pthread_mutex_lock(&stream->lock);
	count_completion(stream);
}

int cc_stream_add_callback(struct collcomm_stream *stream, collcomm_callback_fn function, void *arg)
{
	struct callback *callback = malloc(sizeof(*callback));

	if (!callback)
		return cc_error(-ENOMEM, "no memory for a callback");
	*callback = (struct callback){ { .fire = call_back, .arg = arg }, function };
	callback->hook.ticket = cc_stream_ticket(stream);
	pthread_mutex_lock(&stream->lock);
	stream->collected = max_size(stream->collected, callback->hook.ticket);
	add_hook(stream, &callback->hook);
	pthread_mutex_unlock(&stream->lock);
	return 0;
}

static void sleep_until(struct collcomm_stream *stream, uint64_t ticket)
{
	struct cc_hook hook = { .ticket = ticket, .fire = wake_waiters };

	pthread_mutex_lock(&stream->lock);
	WRITE_ONCE(stream->sleepers, stream->sleepers + 1);
	if (stream->completed < ticket)
		add_hook(stream, &hook);
	while (hook.linked)
		pthread_cond_wait(&stream->reached, &stream->lock);
	WRITE_ONCE(stream->sleepers, stream->sleepers - 1);
	pthread_mutex_unlock(&stream->lock);
}

void cc_stream_await(struct collcomm_stream *stream, uint64_t ticket)
{
	uint64_t start = 0;

	while (!cc_stream_reached(stream, ticket)) {
		uint64_t now = cc_now();

		start = start ?: now;
		if (now - start < LINGER && cc_yield(now))
			continue;
		if (cc_is_exiting)
			cc_census_nap();
		else
			sleep_until(stream, ticket);
	}
}
