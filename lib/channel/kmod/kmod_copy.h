/* SPDX-License-Identifier: MIT */
/* Copies by the module's engines: as io_uring commands, or else one at a time by ioctl. */
#ifndef CC_CHANNEL_KMOD_KMOD_COPY_H
#define CC_CHANNEL_KMOD_KMOD_COPY_H

#include "channel/kmod/kmod_device.h"

bool cc_kmod_pin_for_copies(struct cc_transport *transport, struct cc_pinned *pinned);
void cc_kmod_unpin_after_copies(struct cc_transport *transport, struct cc_pinned *pinned);
bool cc_kmod_copy_start(struct cc_transport *transport, struct cc_copy *copy, int timeout_ms);
bool cc_kmod_copy_poll(struct cc_transport *transport);
void cc_kmod_copy_end(struct cc_transport *transport, const struct cc_copy *copy);
bool cc_kmod_copy_cancel(struct cc_transport *transport);
/* Sleeps as COLLCOMM_IOC_WAIT does, but also until a copy completes. */
int cc_kmod_await_copies(struct cc_transport *transport, struct collcomm_await *args);
void cc_kmod_copier_free(struct cc_kmod *kmod, bool inherited);

#endif
