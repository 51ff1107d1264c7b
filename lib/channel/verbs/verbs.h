/* SPDX-License-Identifier: MIT */
/*
 * Streams of bytes, and writes into windows, over reliable connections. Only connecting may block.
 * One thread at a time uses a queue pair; different ones, and regions, may be used at once.
 * Errors are explained in the thread's last error.
 */
#ifndef CC_CHANNEL_VERBS_H
#define CC_CHANNEL_VERBS_H

#include <sys/socket.h>
#include <sys/uio.h>

#include "base/util.h"

struct cc_verbs; /* a rank's devices */
struct cc_verbs_pair;
struct cc_verbs_region;

/* What one end tells the other. Zeros are none. */
struct cc_verbs_card {
	uint8_t bytes[64];
};

/* Any thread may read them. */
struct cc_verbs_counters {
	uint64_t requests; /* posted to send queues */
	uint64_t completions; /* that were asked for */
	uint64_t bytes;
	uint64_t direct_bytes; /* those of them that went straight into windows */
};

/* -ENODEV if there is no library, or no port that can be used. */
int cc_verbs_open(struct cc_verbs **verbs);
/* After its pairs and regions. A forked child, which has @inherited it, only frees memory. */
void cc_verbs_close(struct cc_verbs *verbs, bool inherited);
struct cc_verbs_counters cc_verbs_count(const struct cc_verbs *verbs);
/* Such as "rxe0:1 (RoCE v2, GID 1, MTU 1024)". */
void cc_verbs_describe(const struct cc_verbs *verbs, char *text, size_t size);

/*
 * Makes one end. Planes take the ports in turn, and only plane 0 writes into windows. @local is
 * this host's address on the way to the peer, and so a hint for the GID.
 */
int cc_verbs_prepare(struct cc_verbs *verbs, unsigned int plane, const struct sockaddr *local,
		     struct cc_verbs_pair **pair, struct cc_verbs_card *mine);
/* The end that connects @second may send at once. The other is held back until it has. */
int cc_verbs_connect(struct cc_verbs_pair *pair, const struct cc_verbs_card *theirs, bool second);
/* Has the device stop reading what it was given. The pair is of no more use. */
void cc_verbs_halt(struct cc_verbs_pair *pair);
void cc_verbs_disconnect(struct cc_verbs_pair *pair, bool inherited);

/*
 * These return how many bytes they took or gave, which may be none, or an error. A lost peer is
 * -ECONNRESET, but all that it had flushed is received first.
 */
ssize_t cc_verbs_send(struct cc_verbs_pair *pair, const struct iovec *pieces, unsigned int count);
ssize_t cc_verbs_receive(struct cc_verbs_pair *pair, const struct iovec *pieces,
			 unsigned int count);
/*
 * Into the peer's region, before whatever is sent later. With the region @own round @from it copies
 * nothing, and reads @from until it has flushed.
 */
ssize_t cc_verbs_write(struct cc_verbs_pair *pair, const void *from, size_t bytes,
		       const struct cc_verbs_region *own, uint64_t to, uint32_t key);
/* 1 once all that was taken has reached the peer, so this process may exit; or 0, or an error. */
int cc_verbs_flush(struct cc_verbs_pair *pair);
/* Requests count from 1. This is the last that had data. */
uint64_t cc_verbs_last_request(const struct cc_verbs_pair *pair);

struct cc_verbs_state {
	uint64_t completed; /* requests */
	uint64_t events; /* it grows whenever a send or a flush may have become worth trying */
	size_t room; /* about how much a send would take */
};

struct cc_verbs_state cc_verbs_look(struct cc_verbs_pair *pair);

/*
 * Returns a descriptor, always the same, or an error. If a call after this one gets nowhere, the
 * descriptor will be readable once it is worth making again.
 */
int cc_verbs_arm(struct cc_verbs_pair *pair);

/* NULL if the memory cannot be pinned. Peers name it by *@key and its own addresses. */
struct cc_verbs_region *cc_verbs_register(struct cc_verbs *verbs, void *start, size_t size,
					  uint32_t *key);
/* Once this returns, no peer writes there. */
void cc_verbs_deregister(struct cc_verbs_region *region, bool inherited);

#endif
