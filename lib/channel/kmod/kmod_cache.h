/* SPDX-License-Identifier: MIT */
/* Cached registrations, of buffers that the caller has never registered. */
#ifndef CC_CHANNEL_KMOD_KMOD_CACHE_H
#define CC_CHANNEL_KMOD_KMOD_CACHE_H

#include "channel/kmod/kmod_device.h"

size_t cc_kmod_cache_budget(const struct collcomm_query *offer, size_t most);
size_t cc_kmod_cache_bytes(unsigned int nlocal);
struct cc_kmod_cache *cc_kmod_cache_create(unsigned int nlocal, size_t budget);
void cc_kmod_cache_flush(struct cc_transport *transport);
void cc_kmod_cache_register(struct cc_transport *transport, const struct cc_span spans[2],
			    struct cc_registration cached[2]);
char *cc_kmod_cache_map(struct cc_transport *transport, unsigned int rank,
			const struct cc_registration *cached, bool *is_new);
void cc_kmod_cache_forget(struct cc_transport *transport);

#endif
