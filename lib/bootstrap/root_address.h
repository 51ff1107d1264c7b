/* SPDX-License-Identifier: MIT */
/* Where ranks that may be on many hosts find their root: by address, rank table or launcher. */
#ifndef CC_BOOTSTRAP_ROOT_ADDRESS_H
#define CC_BOOTSTRAP_ROOT_ADDRESS_H

#include "bootstrap/job.h"

struct cc_rank_table;

/* Reads it again for as long as it says that it is being written. */
int cc_await_rank_table(struct cc_rank_table *table, const char *path, int timeout_ms);

/* These leave the rendezvous address's rank alone, but for the last, whose root is rank 0. */
int cc_root_at_address(struct cc_rendezvous_address *root_address, const char *address);
int cc_root_in_table(struct cc_rendezvous_address *root_address, const struct cc_rank_table *table);
int cc_root_by_launcher(struct cc_job *job);

#endif
