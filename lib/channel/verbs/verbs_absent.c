// SPDX-License-Identifier: MIT
/* For a build without libibverbs. Nothing opens, so the other calls are never reached. */
#include <errno.h>

#include "base/error.h"
#include "channel/verbs/verbs.h"

static int absent(void)
{
	return cc_error(-ENODEV, "this build has no verbs; it needs libibverbs's headers");
}

int cc_verbs_open(struct cc_verbs **verbs)
{
	return absent();
}

void cc_verbs_close(struct cc_verbs *verbs, bool inherited)
{
}

struct cc_verbs_counters cc_verbs_count(const struct cc_verbs *verbs)
{
	return (struct cc_verbs_counters){};
}

void cc_verbs_describe(const struct cc_verbs *verbs, char *text, size_t size)
{
	if (size)
		*text = '\0';
}

int cc_verbs_prepare(struct cc_verbs *verbs, unsigned int plane, const struct sockaddr *local,
		     struct cc_verbs_pair **pair, struct cc_verbs_card *mine)
{
	return absent();
}

int cc_verbs_connect(struct cc_verbs_pair *pair, const struct cc_verbs_card *theirs, bool second)
{
	return absent();
}

void cc_verbs_halt(struct cc_verbs_pair *pair)
{
}

void cc_verbs_disconnect(struct cc_verbs_pair *pair, bool inherited)
{
}

ssize_t cc_verbs_send(struct cc_verbs_pair *pair, const struct iovec *pieces, unsigned int count)
{
	return absent();
}

ssize_t cc_verbs_receive(struct cc_verbs_pair *pair, const struct iovec *pieces, unsigned int count)
{
	return absent();
}

ssize_t cc_verbs_write(struct cc_verbs_pair *pair, const void *from, size_t bytes,
		       const struct cc_verbs_region *own, uint64_t to, uint32_t key)
{
	return absent();
}

int cc_verbs_flush(struct cc_verbs_pair *pair)
{
	return absent();
}

uint64_t cc_verbs_last_request(const struct cc_verbs_pair *pair)
{
	return 0;
}

struct cc_verbs_state cc_verbs_look(struct cc_verbs_pair *pair)
{
	return (struct cc_verbs_state){};
}

int cc_verbs_arm(struct cc_verbs_pair *pair)
{
	return absent();
}

struct cc_verbs_region *cc_verbs_register(struct cc_verbs *verbs, void *start, size_t size,
					  uint32_t *key)
{
	absent();
	return NULL;
}

void cc_verbs_deregister(struct cc_verbs_region *region, bool inherited)
{
}
