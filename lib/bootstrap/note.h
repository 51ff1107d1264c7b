/* SPDX-License-Identifier: MIT */
/* The small messages of a meeting. */
#ifndef CC_BOOTSTRAP_NOTE_H
#define CC_BOOTSTRAP_NOTE_H

#include "base/clock.h"
#include "bootstrap/job.h"

/* A status: this meeting is closing, so come to the next one of its name. */
#define CC_COME_AGAIN 1

/*
 * A rank that has waited this long may be left over from an earlier run. Its meeting then stays
 * open for a moment, so that this run's own rank can come and show it to be a duplicate.
 */
#define CC_LONG_WAIT CC_SEC
#define CC_DUPLICATES_TIME (500 * CC_MSEC)

struct cc_note {
	uint32_t protocol; /* first in every message of every version */
	int32_t status;
	uint64_t key; /* of the shared memory, which follows a host's note of status 0 */
	char text[CC_ERROR_MAX];
};

struct cc_hello {
	struct cc_note note;
	uint64_t caller; /* names its process and thread */
	int32_t rank;
	struct cc_job_params params;
	struct cc_digest proof; /* the same for all ranks of one job */
};

/* With a @status below 0, a note carries the thread's last error. */
void cc_note_fill(struct cc_note *note, int status, uint64_t key);
/* A message is small enough to go whole, and a peer that has hung up needs none. */
void cc_message_send(int socket, const void *message, size_t size);
/* @size bytes that begin with a note. Returns 0, -EAGAIN, -ECONNRESET or -EPROTO. */
int cc_message_receive(int socket, struct cc_note *message, size_t size);

#endif
