// SPDX-License-Identifier: MIT
/* Operations' memory goes round between the caller and the driver, and is freed with the queue. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "stream/queue.h"

/* It is held so that destroy can ask whether the caller has heard of the failure. */
struct cc_failed_stream {
	struct cc_failed_stream *next;
	struct collcomm_stream *stream;
	uint64_t ticket; /* of the first operation that was dropped */
};

void cc_queue_fail_stream(struct cc_queue *queue, const struct cc_operation *operation, int err,
			  const char *text)
{
	struct collcomm_stream *stream = operation->stream;
	struct cc_failed_stream *failed;

	for (failed = queue->failed_streams; failed; failed = failed->next)
		if (failed->stream == stream)
			return;
	cc_stream_fail(stream, operation->ticket, err, text);
	if (!cc_stream_get(stream))
		return;
	failed = malloc(sizeof(*failed));
	if (!failed) {
		cc_stream_put(stream);
		queue->lost_track = true;
		return;
	}
	*failed = (struct cc_failed_stream){ queue->failed_streams, stream, operation->ticket };
	queue->failed_streams = failed;
}

bool cc_queue_release_streams(struct cc_queue *queue)
{
	bool uncollected = queue->lost_track;

	while (queue->failed_streams) {
		struct cc_failed_stream *failed = queue->failed_streams;

		queue->failed_streams = failed->next;
		uncollected |= !cc_stream_is_collected(failed->stream, failed->ticket);
		cc_stream_put(failed->stream);
		free(failed);
	}
	return uncollected;
}

struct cc_operation *cc_queue_allocate(struct cc_queue *queue)
{
	struct cc_operation *operation = queue->spare;

	/* Pairs with the exchange in cc_queue_recycle(). */
	if (!operation && READ_ONCE(queue->recycled))
		operation = xchg(&queue->recycled, NULL);
	if (!operation) {
		/* So that the caller's part takes the fewest lines, each of which is a miss. */
		operation = aligned_alloc(CC_LINE, align_up(sizeof(*operation), CC_LINE));
		queue->allocated += !!operation;
		return operation;
	}
	queue->spare = operation->next;
	/* The proxy has the next one's lines. */
	for (size_t offset = 0; queue->spare && offset < offsetof(struct cc_operation, live);
	     offset += CC_LINE)
		prefetchw((char *)queue->spare + offset);
	return operation;
}

void cc_queue_recycle(struct cc_queue *queue, struct cc_operation *operation)
{
	struct cc_operation *first = READ_ONCE(queue->recycled);

	free(operation->extra);
	/* Pairs with the exchange in cc_queue_allocate(). */
	do
		operation->next = first;
	while (!try_cmpxchg(&queue->recycled, &first, operation));
}

/* Every operation ends, if only by its timeout. */
void cc_queue_await_room(struct cc_queue *queue)
{
	if (likely(queue->submitted - queue->known_retired < CC_MAX_QUEUED))
		return;
	for (uint64_t nap = 50 * CC_USEC; cc_queue_count(queue) >= CC_MAX_QUEUED;
	     nap = min_size(2 * nap, 5 * CC_MSEC))
		cc_nap(nap);
}

void cc_queue_kick(struct cc_queue *queue)
{
	struct cc_transport *transport = &queue->comm->transport;
	uint32_t *sleeping = &queue->comm->self->sleeping;

	/* Pairs with the acquire in serve(). */
	__atomic_fetch_add(&queue->kicks, 1, __ATOMIC_SEQ_CST);
	/* Orders the kick before the flags. Pairs with the barriers in rest() and doze(). */
	smp_mb__after_atomic();
	if (READ_ONCE(queue->proxy_sleeping) && xchg(&queue->proxy_sleeping, false))
		cc_futex_wake(&queue->proxy_sleeping);
	if (READ_ONCE(*sleeping) && xchg(sleeping, CC_AWAKE))
		transport->ops->wake(transport, transport->rank);
}
