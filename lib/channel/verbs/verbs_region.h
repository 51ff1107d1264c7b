/* SPDX-License-Identifier: MIT */
/* Pins memory. */
#ifndef CC_CHANNEL_VERBS_REGION_H
#define CC_CHANNEL_VERBS_REGION_H

#include "channel/verbs/verbs_ports.h"

int cc_verbs_pin(const struct cc_verbs *verbs, const struct cc_verbs_device *device, void *start,
		 size_t size, int access, struct ibv_mr **mr);
/* For a call that pins memory and has failed with errno. */
int cc_verbs_pin_error(const struct cc_verbs_device *device, const char *action);

#endif
