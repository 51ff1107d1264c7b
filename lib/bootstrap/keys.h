/* SPDX-License-Identifier: MIT */
/* The keys that ranks agree on. This takes rounds, so all ranks get an error or none. */
#ifndef CC_BOOTSTRAP_KEYS_H
#define CC_BOOTSTRAP_KEYS_H

#include "bootstrap/job.h"

/* For passing a secret between ranks that may yet turn out to share a host. */
int cc_agree_on_group_key(const struct cc_job *job);
/* For connections between hosts. */
int cc_agree_on_pair_keys(const struct cc_job *job);

/* The key of ranks @a and @b, in either order. */
struct cc_digest cc_pair_key(const struct cc_digest *secret, uint32_t a, uint32_t b);

#endif
