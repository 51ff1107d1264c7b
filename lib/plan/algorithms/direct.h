/* SPDX-License-Identifier: MIT */
#ifndef CC_PLAN_ALGORITHMS_DIRECT_H
#define CC_PLAN_ALGORITHMS_DIRECT_H

#include "plan/builder.h"

void cc_build_direct(struct cc_builder *builder);

#endif
