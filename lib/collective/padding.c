// SPDX-License-Identifier: MIT
#include <string.h>

#include "collective/padding.h"

/* Up to this many ranks, a message for each is cheap. */
#define FEW_RANKS 32
/* Such a block costs less to send than to wait for, so its padding is nearly free. */
#define SMALL_BLOCK CC_KIB
/* A connection to each of more than these could take the last of the usual 1024 descriptors. */
#define MANY_REMOTE_RANKS 256
#define MOST_PADDED_BYTES (64 * CC_MIB)

bool cc_should_pad(const struct cc_executor *executor, const struct cc_call *call)
{
	const struct cc_topology *topology = &executor->topology;
	size_t bytes = call->count << call->shift[CC_OUT];

	if (topology->nranks <= FEW_RANKS || !bytes)
		return false;
	return bytes <= SMALL_BLOCK ||
	       (topology->nranks - topology->hosts.largest > MANY_REMOTE_RANKS &&
		bytes <= MOST_PADDED_BYTES / topology->nranks);
}

/* 0 if this rank does not use the side. */
static size_t count_blocks(const struct cc_executor *executor, const struct cc_call *call,
			   enum cc_side side)
{
	if (!cc_uses(call->shape, side, executor->comm->transport.rank))
		return 0;
	return cc_count_blocks(call->shape, side, executor->topology.nranks);
}

static void copy_blocks(const struct cc_executor *executor, const struct cc_call *call,
			enum cc_side side, char *padded)
{
	const size_t *offsets = executor->rooms[CC_ROOM_OFFSETS].data;
	unsigned int shift = call->shift[side];

	for (size_t block = 0; block < count_blocks(executor, call, side); block++) {
		char *own = cc_displace(call->buffer[side], offsets[2 * block + side] << shift);
		size_t bytes = cc_block_count(call, side, block) << shift;
		char *copy = padded + (block * call->count << shift);

		if (bytes)
			memcpy(side == CC_IN ? copy : own, side == CC_IN ? own : copy, bytes);
	}
}

bool cc_pad(struct cc_executor *executor, const struct cc_call *call, struct cc_call *padded)
{
	size_t block = call->count << call->shift[CC_OUT];
	size_t input = align_up(count_blocks(executor, call, CC_IN) * block, CC_LINE);
	char *room = cc_room(executor, CC_ROOM_PADDED,
			     input + count_blocks(executor, call, CC_OUT) * block);

	if (!room)
		return false;
	memset(room, 0, input);
	copy_blocks(executor, call, CC_IN, room);
	*padded = *call;
	padded->uneven = NULL;
	padded->buffer[CC_IN] = room;
	padded->buffer[CC_OUT] = room + input;
	/* What is only copied can be cut anywhere. */
	if (!cc_has(call->shape, CC_FOLDS)) {
		padded->count = block;
		padded->shift[CC_IN] = 0;
		padded->shift[CC_OUT] = 0;
	}
	return true;
}

void cc_unpad(const struct cc_executor *executor, const struct cc_call *call,
	      const struct cc_call *padded)
{
	copy_blocks(executor, call, CC_OUT, padded->buffer[CC_OUT]);
}
