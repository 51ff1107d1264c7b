/* SPDX-License-Identifier: MIT */
#ifndef CC_PLAN_ALGORITHMS_BARRIER_H
#define CC_PLAN_ALGORITHMS_BARRIER_H

#include "plan/builder.h"

/* Among this rank's group of @level. */
void cc_add_barrier(struct cc_builder *builder, unsigned int level);
void cc_build_barrier(struct cc_builder *builder);

#endif
