// SPDX-License-Identifier: MIT
/* Moves bytes: through the rings, under credit, or straight into windows. */
#include <errno.h>
#include <string.h>

#include "channel/verbs/verbs_queue.h"
#include "channel/verbs/verbs_stream.h"

#define RECEIVES_SHIFT (CC_VERBS_LENGTH_BITS + CC_VERBS_GRAIN_BITS)

_Static_assert(CC_VERBS_MAX_RING / 4 < 1 << CC_VERBS_LENGTH_BITS, "a length must fit");
_Static_assert(CC_VERBS_RECEIVE_DEPTH - CC_VERBS_SPARE_RECEIVES < 1 << (32 - RECEIVES_SHIFT),
	       "the receives must fit");

/* A place in a caller's pieces. */
struct cursor {
	const struct iovec *piece, *end;
	size_t offset;
	size_t left; /* in all of them */
};

static struct cursor start_of(const struct iovec *pieces, unsigned int count)
{
	struct cursor cursor = { .piece = pieces, .end = pieces + count };

	for (unsigned int i = 0; i < count; i++)
		cursor.left += pieces[i].iov_len;
	return cursor;
}

/* Steps over the next run of at most *@bytes, of which some must be left. */
static char *next_run(struct cursor *cursor, size_t *bytes)
{
	char *run;

	while (cursor->offset == cursor->piece->iov_len && cursor->piece + 1 < cursor->end) {
		cursor->piece++;
		cursor->offset = 0;
	}
	run = (char *)cursor->piece->iov_base + cursor->offset;
	*bytes = min_size(*bytes, cursor->piece->iov_len - cursor->offset);
	cursor->offset += *bytes;
	cursor->left -= *bytes;
	return run;
}

static void gather(char *to, struct cursor *from, size_t bytes)
{
	while (bytes) {
		size_t length = bytes;
		const char *run = next_run(from, &length);

		to = mempcpy(to, run, length);
		bytes -= length;
	}
}

static void answer_doorbell(struct cc_verbs_pair *pair, uint32_t doorbell)
{
	const struct cc_verbs_buffer *ring = &pair->in.ring;
	size_t bytes = doorbell % (1 << CC_VERBS_LENGTH_BITS);
	size_t grains = (doorbell >> CC_VERBS_LENGTH_BITS) % (1 << CC_VERBS_GRAIN_BITS);
	size_t room = grains * (pair->out.size / CC_VERBS_GRAINS);
	size_t end = (pair->in.arrived & (ring->size - 1)) + bytes;
	unsigned int receives = doorbell >> RECEIVES_SHIFT;

	/* After a bad one, the stream's place is lost. */
	if (unlikely(pair->error == -EPROTO))
		return;
	if (unlikely(pair->in.arrived + bytes - pair->in.credited > ring->size ||
		     end > ring->size + CC_VERBS_OVERHANG ||
		     pair->in.owed_receives + !!bytes > pair->in.receives ||
		     room > pair->out.sent - pair->out.credited ||
		     receives > pair->out.receives - pair->out.free_receives)) {
		cc_explain("the peer's doorbell %#x oversteps its credit", doorbell);
		/* It outranks a broken connection, after which doorbells are still answered. */
		pair->cause_known = false;
		cc_verbs_fail(pair, -EPROTO);
		return;
	}
	if (end > ring->size)
		memcpy(ring->base, ring->base + ring->size, end - ring->size);
	pair->in.arrived += bytes;
	pair->in.owed_receives += !!bytes;
	pair->out.credited += room;
	pair->out.free_receives += receives;
	pair->may_post = true;
}

/* Aims @request at the peer's ring, and lets it carry all the credit that is owed. */
static bool ring_doorbell(struct cc_verbs_pair *pair, struct cc_verbs_request *request)
{
	size_t grain = pair->in.ring.size / CC_VERBS_GRAINS;
	size_t grains = (pair->in.consumed - pair->in.credited) / grain;

	request->to = pair->out.address + (pair->out.sent & (pair->out.size - 1));
	request->key = pair->out.key;
	request->rings = true;
	request->doorbell = request->bytes | grains << CC_VERBS_LENGTH_BITS |
			    pair->in.owed_receives << RECEIVES_SHIFT;
	if (!cc_verbs_post(pair, request))
		return false;
	pair->in.credited += grains * grain;
	pair->in.owed_receives = 0;
	pair->out.sent += request->bytes;
	pair->out.free_receives -= !!request->bytes;
	return true;
}

void cc_verbs_greet(struct cc_verbs_pair *pair)
{
	pair->may_post = true;
	ring_doorbell(pair, &(struct cc_verbs_request){});
}

/* CC_VERBS_SPARE_RECEIVES rests on these halves. */
static void return_credit(struct cc_verbs_pair *pair)
{
	bool due = 2 * (pair->in.consumed - pair->in.credited) >= pair->in.ring.size ||
		   2 * pair->in.owed_receives >= pair->in.receives;

	if (due && cc_verbs_can_post(pair))
		ring_doorbell(pair, &(struct cc_verbs_request){});
}

/* Copies a request's bytes to where the device can read them. Returns false if there is no room. */
static bool load(struct cc_verbs_pair *pair, struct cc_verbs_request *request, struct cursor *from,
		 char inline_data[CC_VERBS_MAX_INLINE])
{
	char *data = inline_data;

	if (request->bytes > pair->max_inline) {
		data = cc_verbs_stage(pair, request->bytes);
		request->mr = pair->staging.mr;
	}
	if (data)
		gather(data, from, request->bytes);
	request->data = data;
	return data;
}

/* By quarters, so that copying in, the wire and copying out can overlap. */
static size_t next_length(const struct cc_verbs_pair *pair, size_t wanted)
{
	size_t size = pair->out.size, to_end = size - (pair->out.sent & (size - 1));
	size_t bytes = min_size(wanted, size - (pair->out.sent - pair->out.credited));

	bytes = min_size(bytes, min_size(size, pair->staging.size) / 4);
	bytes = min_size(bytes, pair->max_message);
	return bytes > to_end + CC_VERBS_OVERHANG ? to_end : bytes;
}

ssize_t cc_verbs_send(struct cc_verbs_pair *pair, const struct iovec *pieces, unsigned int count)
{
	struct cursor from = start_of(pieces, count);
	char inline_data[CC_VERBS_MAX_INLINE];
	size_t taken = 0;

	cc_verbs_poll(pair, answer_doorbell);
	while (from.left && pair->out.free_receives && cc_verbs_can_post(pair)) {
		struct cc_verbs_request request = { .bytes = next_length(pair, from.left) };

		if (!request.bytes || !load(pair, &request, &from, inline_data))
			break;
		/*
		 * A flush may follow. It could ask with a request of its own, but by then the peer
		 * may have read this and exited, and the answer would take a timeout.
		 */
		request.signaled = !from.left;
		if (ring_doorbell(pair, &request))
			taken += request.bytes;
	}
	return_credit(pair);
	return taken ? (ssize_t)taken : cc_verbs_status(pair);
}

ssize_t cc_verbs_receive(struct cc_verbs_pair *pair, const struct iovec *pieces, unsigned int count)
{
	const struct cc_verbs_buffer *ring = &pair->in.ring;
	struct cursor to = start_of(pieces, count);
	size_t given = 0;

	cc_verbs_poll(pair, answer_doorbell);
	while (to.left && pair->in.consumed != pair->in.arrived) {
		size_t offset = pair->in.consumed & (ring->size - 1);
		size_t bytes = min_size(pair->in.arrived - pair->in.consumed, ring->size - offset);
		char *run = next_run(&to, &bytes);

		memcpy(run, ring->base + offset, bytes);
		pair->in.consumed += bytes;
		given += bytes;
	}
	return_credit(pair);
	return given || !to.left ? (ssize_t)given : cc_verbs_status(pair);
}

static bool holds(const struct cc_verbs_region *region, const void *start, size_t bytes)
{
	return region &&
	       cc_fits((uintptr_t)start - (uintptr_t)region->mr->addr, bytes, region->mr->length);
}

ssize_t cc_verbs_write(struct cc_verbs_pair *pair, const void *from, size_t bytes,
		       const struct cc_verbs_region *own, uint64_t to, uint32_t key)
{
	bool in_place = bytes > pair->max_inline && holds(own, from, bytes);
	struct iovec whole = { (void *)from, bytes };
	struct cursor source = start_of(&whole, 1);
	char inline_data[CC_VERBS_MAX_INLINE];
	size_t taken = 0;

	if (pair->plane)
		return cc_error(-EINVAL, "plane %u cannot write into windows", pair->plane);
	cc_verbs_poll(pair, answer_doorbell);
	while (taken < bytes && cc_verbs_can_post(pair)) {
		struct cc_verbs_request request = {
			.bytes = min_size(bytes - taken, pair->max_message),
			.to = to + taken,
			.key = key,
		};

		if (in_place) {
			request.data = (const char *)from + taken;
			request.mr = own->mr;
		} else {
			request.bytes = min_size(request.bytes, pair->staging.size / 4);
			if (!load(pair, &request, &source, inline_data))
				break;
		}
		if (cc_verbs_post(pair, &request))
			taken += request.bytes;
	}
	return_credit(pair);
	return taken ? (ssize_t)taken : cc_verbs_status(pair);
}

static void ask_for_completion(struct cc_verbs_pair *pair)
{
	struct cc_verbs_request empty = { .to = pair->out.address, .key = pair->out.key };

	empty.signaled = true;
	cc_verbs_post(pair, &empty);
}

/* Credit that is on its way is not waited for: a peer that has gone does not need it. */
int cc_verbs_flush(struct cc_verbs_pair *pair)
{
	cc_verbs_poll(pair, answer_doorbell);
	return_credit(pair);
	if (pair->completed >= pair->last_with_data)
		return 1;
	if (pair->signaled < pair->last_with_data && cc_verbs_can_post(pair))
		ask_for_completion(pair);
	return cc_verbs_status(pair);
}

uint64_t cc_verbs_last_request(const struct cc_verbs_pair *pair)
{
	return pair->last_with_data;
}

struct cc_verbs_state cc_verbs_look(struct cc_verbs_pair *pair)
{
	cc_verbs_poll(pair, answer_doorbell);
	return_credit(pair);
	return (struct cc_verbs_state){
		pair->completed, pair->events,
		min_size(pair->out.size - (pair->out.sent - pair->out.credited),
			 pair->staging.size - (pair->staged - pair->unstaged))
	};
}
