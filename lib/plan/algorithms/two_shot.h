/* SPDX-License-Identifier: MIT */
#ifndef CC_PLAN_ALGORITHMS_TWO_SHOT_H
#define CC_PLAN_ALGORITHMS_TWO_SHOT_H

#include "plan/builder.h"

void cc_build_two_shot(struct cc_builder *builder);

#endif
