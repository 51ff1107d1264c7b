// SPDX-License-Identifier: MIT
/* A census is on the status page, or among the facts between hosts. They count from 1. */
#include <pthread.h>

#include "base/process.h"
#include "health/census.h"
#include "channel/transport.h"
#include "health/failure.h"
#include "health/member.h"

/* This is shorter than CC_HELD_UP_TIME, so the waits of all who answer one census overlap. */
#define CENSUS_TIME (500 * CC_MSEC)

/* The process lock cannot guard the list, since networks take that inside their own locks. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, cc_census_entry) entries;
static uint64_t last_look; /* by the exiting thread */

static void enter_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	LIST_INIT(&entries);
}

static void __attribute__((constructor)) watch_forks(void)
{
	pthread_atfork(NULL, NULL, enter_child);
}

void cc_census_add(struct cc_census_entry *entry, struct cc_transport *transport,
		   void (*close)(struct cc_census_entry *entry))
{
	entry->transport = transport;
	entry->close = close;
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&entries, entry, link);
	pthread_mutex_unlock(&lock);
}

void cc_census_remove(struct cc_census_entry *entry)
{
	if (!entry->transport || entry->transport->process != cc_process_token)
		return;
	pthread_mutex_lock(&lock);
	LIST_REMOVE(entry, link);
	pthread_mutex_unlock(&lock);
	entry->transport = NULL;
}

static uint32_t read_census(const struct cc_transport *transport)
{
	return transport->net ? cc_net_census(transport->net) :
				READ_ONCE(transport->status->census);
}

static bool has_answered(const struct cc_transport *transport, uint32_t number, unsigned int rank)
{
	if (transport->net)
		return cc_net_is_held_up(transport->net, number, rank);
	return number && READ_ONCE(cc_member(transport, rank)->answered_census) == number;
}

/* It does nothing if another rank has started that one. */
static void start_census(struct cc_transport *transport, uint32_t number)
{
	uint32_t before = number - 1;

	if (transport->net)
		cc_net_start_census(transport->net, number);
	else
		try_cmpxchg(&transport->status->census, &before, number);
}

static void answer(struct cc_transport *transport)
{
	if (transport->net)
		cc_net_answer_census(transport->net);
	else
		WRITE_ONCE(cc_member(transport, transport->rank)->answered_census,
			   read_census(transport));
}

void cc_census_answer(void)
{
	struct cc_census_entry *entry;

	pthread_mutex_lock(&lock);
	LIST_FOREACH(entry, &entries, link)
		answer(entry->transport);
	pthread_mutex_unlock(&lock);
}

static bool is_complete(const struct cc_transport *transport, uint32_t number)
{
	for (unsigned int rank = 0; rank < transport->nranks; rank++)
		if (!has_answered(transport, number, rank) &&
		    cc_find_presence(transport, rank) < CC_LEFT)
			return false;
	return true;
}

static bool all_are_held_up(struct cc_census_entry *entry, uint64_t now)
{
	struct cc_transport *transport = entry->transport;
	uint32_t number = read_census(transport);

	/* Nobody can wait for a communicator that has failed, and its facts may have stopped. */
	if (cc_read_failure(transport->status))
		return true;
	if (!entry->seen || number != entry->number) {
		entry->fresh = entry->seen;
		entry->number = number;
		entry->seen = now;
	}
	if (entry->fresh && is_complete(transport, number))
		entry->answered = now;
	if (now - entry->seen >= CENSUS_TIME) {
		/* If the communicator is idle, nobody else looks for the dead. */
		transport->ops->probe(transport);
		start_census(transport, number + 1);
	}
	return entry->answered && now - entry->answered <= CENSUS_TIME;
}

static bool take_census(uint64_t now, bool anew)
{
	struct cc_census_entry *entry;
	bool all = true;

	LIST_FOREACH(entry, &entries, link) {
		if (anew) {
			entry->seen = 0;
			entry->answered = 0;
		}
		all &= all_are_held_up(entry, now);
	}
	return all;
}

void cc_census_nap(void)
{
	static bool closing;
	struct cc_census_entry *entry;
	uint64_t now;

	cc_nap(CC_MSEC);
	now = cc_now();
	if (now - last_look < CC_TICK)
		return;
	pthread_mutex_lock(&lock);
	/* After a pause in the waiting, the answers that are there may be old. */
	closing = closing || take_census(now, now - last_look > CC_HELD_UP_TIME);
	LIST_FOREACH(entry, &entries, link)
		if (closing)
			entry->close(entry);
	pthread_mutex_unlock(&lock);
	WRITE_ONCE(last_look, now);
}

bool cc_exit_is_waiting(void)
{
	uint64_t last = READ_ONCE(last_look);

	return last && cc_now() - last < CENSUS_TIME;
}
