/* SPDX-License-Identifier: MIT */
/* The allgather of a rendezvous. */
#ifndef CC_BOOTSTRAP_RENDEZVOUS_GATHER_H
#define CC_BOOTSTRAP_RENDEZVOUS_GATHER_H

#include <stddef.h>

/* A collcomm_exchange_fn that explains its errors. It takes up to CC_EXCHANGE_BYTES a rank. */
int cc_rendezvous_exchange(const void *mine, void *all, size_t size, void *rendezvous);

#endif
