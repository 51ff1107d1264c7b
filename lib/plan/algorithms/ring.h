/* SPDX-License-Identifier: MIT */
#ifndef CC_PLAN_ALGORITHMS_RING_H
#define CC_PLAN_ALGORITHMS_RING_H

#include "plan/builder.h"

void cc_build_ring(struct cc_builder *builder);

#endif
