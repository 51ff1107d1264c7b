/* SPDX-License-Identifier: MIT */
/* Work requests and their completions. */
#ifndef CC_CHANNEL_VERBS_QUEUE_H
#define CC_CHANNEL_VERBS_QUEUE_H

#include "channel/verbs/verbs_rings.h"

/* Unless it is inline, @data is in @mr. A doorbell is in the host's byte order. */
struct cc_verbs_request {
	const void *data;
	size_t bytes;
	const struct ibv_mr *mr;
	uint64_t to;
	uint32_t key;
	bool rings;
	uint32_t doorbell;
	bool signaled;
};

/* Whether cc_verbs_post() may be called. If not, a completion is on its way, or the pair failed. */
static inline bool cc_verbs_can_post(const struct cc_verbs_pair *pair)
{
	return pair->may_post && !pair->error && pair->posted - pair->completed < pair->send_depth;
}

/* These leave a failure in the pair. */
bool cc_verbs_post(struct cc_verbs_pair *pair, const struct cc_verbs_request *request);
void cc_verbs_post_receives(struct cc_verbs_pair *pair, unsigned int count);
/* Takes all completions, and gives the doorbells among them to @answer. */
void cc_verbs_poll(struct cc_verbs_pair *pair,
		   void (*answer)(struct cc_verbs_pair *pair, uint32_t doorbell));
/* Keeps the thread's last error as the pair's. */
void cc_verbs_fail(struct cc_verbs_pair *pair, int err);
/* The pair's error, explained again; or 0. */
int cc_verbs_status(const struct cc_verbs_pair *pair);
/* Room for the next request's data, of at most a quarter of the staging buffer; or NULL. */
char *cc_verbs_stage(struct cc_verbs_pair *pair, size_t bytes);

#endif
