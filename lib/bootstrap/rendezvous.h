/* SPDX-License-Identifier: MIT */
/*
 * An allgather for ranks that have none, for the time of init alone. It is the meeting of an
 * address, a rank table of many hosts, and a launcher's job on many. Each rank proves itself to
 * the root, which keeps the first few and hands the others on, so that they form a tree.
 */
#ifndef CC_BOOTSTRAP_RENDEZVOUS_H
#define CC_BOOTSTRAP_RENDEZVOUS_H

#include "bootstrap/rendezvous_state.h"

/* Waits until all have come. @hello says if this rank has failed. It is closed in any case. */
int cc_rendezvous_open(struct cc_rendezvous *rendezvous, const struct cc_job *job,
		       const struct cc_hello *hello);
void cc_rendezvous_close(struct cc_rendezvous *rendezvous);

#endif
