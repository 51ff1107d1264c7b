/* SPDX-License-Identifier: MIT */
#ifndef CC_PLAN_ALGORITHMS_HIERARCHICAL_H
#define CC_PLAN_ALGORITHMS_HIERARCHICAL_H

#include "plan/builder.h"

void cc_build_hierarchical_one_shot(struct cc_builder *builder);
void cc_build_hierarchical_two_shot(struct cc_builder *builder);
void cc_build_halving_doubling(struct cc_builder *builder);

#endif
