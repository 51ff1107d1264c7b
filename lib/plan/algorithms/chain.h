/* SPDX-License-Identifier: MIT */
#ifndef CC_PLAN_ALGORITHMS_CHAIN_H
#define CC_PLAN_ALGORITHMS_CHAIN_H

#include "plan/builder.h"

void cc_build_chain(struct cc_builder *builder);

#endif
