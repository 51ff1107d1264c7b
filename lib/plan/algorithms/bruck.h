/* SPDX-License-Identifier: MIT */
#ifndef CC_PLAN_ALGORITHMS_BRUCK_H
#define CC_PLAN_ALGORITHMS_BRUCK_H

#include "plan/builder.h"

void cc_build_bruck(struct cc_builder *builder);

#endif
