/* SPDX-License-Identifier: MIT */
/*
 * A stream holds no operations, only their order. Each takes a ticket, which says how many must
 * have completed before it starts; those of one group share theirs.
 */
#ifndef CC_STREAM_STREAM_H
#define CC_STREAM_STREAM_H

#include <pthread.h>
#include <sched.h>

#include "base/thread.h"
#include "channel/transport.h"

/* Something to do once a stream has got to a ticket. */
struct cc_hook {
	TAILQ_ENTRY(cc_hook) link;
	uint64_t ticket;
	bool linked;
	/* The stream is locked, and no longer knows the hook. */
	void (*fire)(struct collcomm_stream *stream, struct cc_hook *hook);
	void *arg;
};

/* An operation's failure. Its @err is 0 if there has been none. */
struct cc_stream_error {
	int err;
	uint64_t ticket;
	char text[CC_ERROR_MAX];
};

struct collcomm_stream {
	uint64_t process;
	uint64_t queued;
	bool dealing; /* a lock for @queued */
	char apart[CC_APART]; /* callers write what is above, and proxies what is below */
	uint64_t completed;
	/* The first failed ticket that no query or synchronize has covered, or UINT64_MAX. */
	uint64_t unreported;
	pthread_mutex_t lock;
	pthread_cond_t reached;
	TAILQ_HEAD(cc_hooks, cc_hook) hooks; /* by ticket */
	unsigned int sleepers; /* proxies read it without the lock */
	/* The caller has had the status of all before this ticket, or a callback will have it. */
	uint64_t collected;
	/* The caller's, and one for each communicator that failed on it. A group's own has none. */
	unsigned int references;
	struct cc_stream_error first;
	struct cc_stream_error latest; /* of those that were their communicator's first here */
};

void cc_stream_init(struct collcomm_stream *stream);
/* All of its work has completed. */
void cc_stream_exit(struct collcomm_stream *stream);

/* Returns one with a reference, or NULL if there is no memory. */
struct collcomm_stream *cc_stream_create(void);
/* Takes a reference, unless it is a group's own. Returns whether it did. */
bool cc_stream_get(struct collcomm_stream *stream);
void cc_stream_put(struct collcomm_stream *stream);

/* A group locks all of its streams, by address. Else two threads' work could wait in a circle. */
static inline void cc_stream_lock_tickets(struct collcomm_stream *stream)
{
	/* Pairs with the release in cc_stream_deal(). */
	while (unlikely(xchg(&stream->dealing, true)))
		sched_yield();
}

/* Returns the operations' ticket, and unlocks. */
static inline uint64_t cc_stream_deal(struct collcomm_stream *stream, uint64_t noperations)
{
	uint64_t ticket = stream->queued;

	WRITE_ONCE(stream->queued, ticket + noperations);
	/* Pairs with the exchange in cc_stream_lock_tickets(). */
	smp_store_release(&stream->dealing, false);
	return ticket;
}

static inline uint64_t cc_stream_ticket(struct collcomm_stream *stream)
{
	cc_stream_lock_tickets(stream);
	return cc_stream_deal(stream, 1);
}

static inline bool cc_stream_reached(const struct collcomm_stream *stream, uint64_t ticket)
{
	/* Pairs with the release in count_completion(). */
	return smp_load_acquire(&stream->completed) >= ticket;
}

/* Whether an operation with @ticket, which the stream has reached, may have undefined input. */
static inline bool cc_stream_follows_failure(const struct collcomm_stream *stream, uint64_t ticket)
{
	return READ_ONCE(stream->unreported) < ticket;
}

/* The hook fires at once if its time has come. */
void cc_stream_hook(struct collcomm_stream *stream, struct cc_hook *hook);
/* Afterwards it has fired, or never will. */
void cc_stream_unhook(struct collcomm_stream *stream, struct cc_hook *hook);

/* An operation has completed. The stream may be freed at any time after this has begun. */
void cc_stream_complete(struct collcomm_stream *stream);
/* Notes the first operation that a communicator's failure drops from this stream. */
void cc_stream_fail(struct collcomm_stream *stream, uint64_t ticket, int err, const char *text);
/* A dropped operation completes in its turn, through @hook, and then @memory is freed. */
void cc_stream_drop(struct collcomm_stream *stream, struct cc_hook *hook, void *memory);

int cc_stream_add_callback(struct collcomm_stream *stream, collcomm_callback_fn function,
			   void *arg);
void cc_stream_await(struct collcomm_stream *stream, uint64_t ticket);
/* The first error before @ticket, which the stream has reached. It becomes the thread's last. */
int cc_stream_status(struct collcomm_stream *stream, uint64_t ticket);
/* Whether a status that covers the operation with @ticket has gone to the caller, or will. */
bool cc_stream_is_collected(struct collcomm_stream *stream, uint64_t ticket);
/* An error that no status has covered. It becomes the thread's last. */
int cc_stream_uncollected(struct collcomm_stream *stream);

#endif
