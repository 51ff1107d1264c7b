/* SPDX-License-Identifier: MIT */
/* Registered memory that shm cannot share is pinned, and peers map it. Engines need all pinned. */
#ifndef CC_CHANNEL_KMOD_KMOD_WINDOW_H
#define CC_CHANNEL_KMOD_KMOD_WINDOW_H

#include "channel/kmod/kmod_device.h"

void cc_kmod_window_hold(struct cc_transport *transport, struct cc_window *window, bool for_others);
bool cc_kmod_window_map(struct cc_transport *transport, struct cc_window_view *view,
			const struct cc_window_part *part);
void cc_kmod_window_unpin(struct cc_transport *transport, struct cc_window *window);
void cc_kmod_window_revoke(struct cc_transport *transport, struct cc_window *window);

#endif
