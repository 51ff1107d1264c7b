/* SPDX-License-Identifier: MIT */
#ifndef CC_PLAN_ALGORITHMS_COMBINING_H
#define CC_PLAN_ALGORITHMS_COMBINING_H

#include "plan/builder.h"

void cc_build_combining(struct cc_builder *builder);
void cc_build_combining_barrier(struct cc_builder *builder);

#endif
