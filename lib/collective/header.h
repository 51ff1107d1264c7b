/* SPDX-License-Identifier: MIT */
/*
 * Every run begins with an exchange of headers between all pairs of ranks, whatever its plan, and
 * uses no peer's data until all agree. A pair has two headers, which change hands at each exchange:
 * a rank writes the one that it has just read, so neither can overwrite what the other needs.
 * selftests/models/slots.pml models this.
 */
#ifndef CC_EXEC_HEADER_H
#define CC_EXEC_HEADER_H

#include <string.h>

#include "health/failure.h"
#include "collective/turn.h"
#include "comm/wait.h"

static inline const struct cc_mail *cc_mail_from(const struct cc_comm *comm, unsigned int peer)
{
	return comm->peers[peer].mail[~comm->stamp & 1];
}

/* How much of @bytes lies past the header's own line. */
static inline size_t cc_bytes_beyond_header(size_t bytes)
{
	return bytes > CC_LITTLE_BYTES ? bytes : 0;
}

static inline const char *cc_data_from(const struct cc_comm *comm, unsigned int peer, size_t bytes)
{
	const struct cc_mail *mail = cc_mail_from(comm, peer);

	return cc_bytes_beyond_header(bytes) ? mail->data : mail->little;
}

static inline bool cc_header_arrived(const struct cc_comm *comm, unsigned int peer)
{
	return cc_rung(&cc_mail_from(comm, peer)->stamp) == comm->stamp;
}

/* Up to 32 bytes, without a call. */
static __always_inline void cc_copy_few(char *to, const char *from, size_t bytes)
{
	if (bytes >= 16) {
		memcpy(to, from, 16);
		memcpy(to + bytes - 16, from + bytes - 16, 16);
	} else if (bytes >= 8) {
		memcpy(to, from, 8);
		memcpy(to + bytes - 8, from + bytes - 8, 8);
	} else if (bytes >= 4) {
		memcpy(to, from, 4);
		memcpy(to + bytes - 4, from + bytes - 4, 4);
	} else if (bytes) {
		to[0] = from[0];
		to[bytes / 2] = from[bytes / 2];
		to[bytes - 1] = from[bytes - 1];
	}
}

/* The first line goes last and in one burst, since the peer keeps fetching it. */
static __always_inline void cc_fill_mail(struct cc_mail *mail, const struct cc_signature *call,
					 const char *data, size_t bytes)
{
	if (cc_bytes_beyond_header(bytes)) {
		/* Stores would take their lines back from the peer one after another. */
		for (size_t offset = 0; offset < offsetof(struct cc_mail, data) + bytes;
		     offset += CC_LINE)
			prefetchw((char *)mail + offset);
		memcpy(mail->data, data, bytes);
	} else {
		cc_copy_few(mail->little, data, bytes);
	}
	/* By field: a wider load of what was just stored would wait for those stores to retire. */
	cc_record_call(&mail->signature, call);
}

static __always_inline void cc_post_header(struct cc_comm *comm, unsigned int peer,
					   const struct cc_signature *call, const void *data,
					   size_t bytes)
{
	uint32_t stamp = comm->stamp;
	struct cc_mail *mail = comm->peers[peer].mail[stamp & 1];

	cc_fill_mail(mail, call, data, bytes);
	cc_ring(&mail->stamp, stamp);
}

/* Follows the posting of all. The peers are expected to send about @bytes each. */
static __always_inline void cc_announce_headers(struct cc_comm *comm,
						const struct cc_signature *call, size_t bytes)
{
	cc_fence_rings();
	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++) {
		if (peer == comm->transport.rank)
			continue;
		cc_prefetch((const char *)cc_mail_from(comm, peer),
			    CC_LINE + cc_bytes_beyond_header(bytes));
		cc_wake_if_waiting(&comm->transport, peer);
	}
	cc_record_call(&comm->self->entered, call);
}

static inline void cc_post_headers(struct cc_comm *comm, const struct cc_signature *call,
				   const void *data, size_t bytes)
{
	cc_trace_mark(comm->traced);
	for (unsigned int peer = 0; peer < comm->transport.nranks; peer++)
		if (peer != comm->transport.rank)
			cc_post_header(comm, peer, call, data, bytes);
	cc_announce_headers(comm, call, bytes);
	if (cc_is_traced(comm->traced))
		cc_record_headers_posted(comm, 0);
}

/* Checks the peers' headers from *@next on. A step: it returns 0, CC_BLOCKED or an error. */
static __always_inline int cc_check_headers(struct cc_comm *comm, const struct cc_signature *call,
					    unsigned int *next, struct cc_obstacles *obstacles)
{
	for (; *next < comm->transport.nranks; ++*next) {
		const struct cc_mail *mail = cc_mail_from(comm, *next);
		uint32_t seen;

		if (*next == comm->transport.rank)
			continue;
		seen = cc_rung(&mail->stamp);
		if (seen != comm->stamp)
			return cc_block_on(obstacles, &mail->stamp, seen, *next);
		if (unlikely(!cc_same_call(&mail->signature, call)))
			return cc_fail_disagreement(comm, call, *next, &mail->signature);
	}
	return 0;
}

/* The same, for all but a direct call's fused path. */
static __always_inline int cc_await_headers(struct cc_comm *comm, const struct cc_signature *call,
					    unsigned int *next, struct cc_obstacles *obstacles)
{
	unsigned int first = *next;
	int err = cc_check_headers(comm, call, next, obstacles);

	if (cc_is_traced(comm->traced) && *next != first)
		cc_record_headers_seen(comm, first, *next);
	return err;
}

/* The peers' mail stays readable until this is called. */
static inline void cc_end_exchange(struct cc_comm *comm)
{
	WRITE_ONCE(comm->stamp, comm->stamp + 1);
}

struct cc_run;

/* A barrier in steps. The run has its communicator and obstacles. cc_end_exchange() follows. */
void cc_start_arrivals(struct cc_run *run, const struct cc_signature *call);
int cc_step_arrivals(struct cc_run *run, const struct cc_signature *call);

/*
 * A whole exchange, for set-up: gives each rank every rank's @size bytes (at most CC_MAIL_BYTES).
 * With none it is a barrier.
 */
int cc_gather(struct cc_comm *comm, enum cc_collective collective, const void *mine, void *all,
	      size_t size);

#endif
