/* SPDX-License-Identifier: MIT */
/* The life of a queue, and the thread that drives its communicator while operations are queued. */
#ifndef CC_STREAM_PROXY_H
#define CC_STREAM_PROXY_H

#include "stream/queue.h"

void cc_queue_init(struct cc_queue *queue, struct cc_comm *comm);
/* Follows a successful init. */
void cc_queue_open(struct cc_queue *queue);
/* Waits for the proxy to finish its work. Returns an error of it that nobody has collected. */
int cc_queue_finish(struct cc_queue *queue);
/* It has been finished, or has never had a stream's work. */
void cc_queue_exit(struct cc_queue *queue);
size_t cc_queue_bytes(const struct cc_queue *queue);

int cc_proxy_start(struct cc_queue *queue);

/* Gives it @count operations, chained from the latest to the earliest. */
void cc_proxy_submit(struct cc_queue *queue, struct cc_operation *latest,
		     struct cc_operation *earliest, size_t count);

#endif
