/* SPDX-License-Identifier: MIT */
/* The rest of the stream is in verbs.h. */
#ifndef CC_CHANNEL_VERBS_STREAM_H
#define CC_CHANNEL_VERBS_STREAM_H

#include "channel/verbs/verbs_rings.h"

void cc_verbs_greet(struct cc_verbs_pair *pair);

#endif
