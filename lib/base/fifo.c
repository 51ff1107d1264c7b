// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "base/fifo.h"

#define LEAST_ROOM 256
/* An empty one keeps no more. */
#define KEPT_ROOM (32 * CC_KIB)

char *cc_fifo_reserve(struct cc_fifo *fifo, size_t bytes)
{
	size_t needed = fifo->bytes + bytes;

	if (fifo->memory && fifo->start + needed <= fifo->room)
		return cc_fifo_front(fifo) + fifo->bytes;
	/* Otherwise one that stays nearly full would be moved for every addition. */
	if (!fifo->memory || needed > fifo->room || fifo->bytes > fifo->room / 2) {
		size_t room = max_size(max_size(2 * fifo->room, needed), LEAST_ROOM);
		char *memory = realloc(fifo->memory, room);

		if (!memory)
			return NULL;
		fifo->memory = memory;
		fifo->room = room;
	}
	memmove(fifo->memory, cc_fifo_front(fifo), fifo->bytes);
	fifo->start = 0;
	return fifo->memory + fifo->bytes;
}

bool cc_fifo_add(struct cc_fifo *fifo, const void *data, size_t bytes)
{
	char *end = cc_fifo_reserve(fifo, bytes);

	if (!end)
		return false;
	memcpy(end, data, bytes);
	fifo->bytes += bytes;
	return true;
}

void cc_fifo_drop(struct cc_fifo *fifo, size_t bytes)
{
	fifo->bytes -= bytes;
	fifo->start = fifo->bytes ? fifo->start + bytes : 0;
	if (!fifo->bytes && fifo->room > KEPT_ROOM)
		cc_fifo_free(fifo);
}

void cc_fifo_free(struct cc_fifo *fifo)
{
	free(fifo->memory);
	*fifo = (struct cc_fifo){};
}
