/* SPDX-License-Identifier: MIT */
/* Bytes that wait their turn, in one piece of memory that grows. It starts as zeros. */
#ifndef CC_BASE_FIFO_H
#define CC_BASE_FIFO_H

#include "base/util.h"

struct cc_fifo {
	char *memory;
	size_t room;
	size_t start;
	size_t bytes;
};

static inline char *cc_fifo_front(const struct cc_fifo *fifo)
{
	return cc_displace(fifo->memory, fifo->start);
}

/* Room at the end, or NULL. The caller adds what it has put there to the count of bytes. */
char *cc_fifo_reserve(struct cc_fifo *fifo, size_t bytes);
/* Returns false if there is no memory. */
bool cc_fifo_add(struct cc_fifo *fifo, const void *data, size_t bytes);
void cc_fifo_drop(struct cc_fifo *fifo, size_t bytes);
void cc_fifo_free(struct cc_fifo *fifo);

#endif
