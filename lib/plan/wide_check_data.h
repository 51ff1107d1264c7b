/* SPDX-License-Identifier: MIT */
/* The wide checker's data: what each chunk of a rank's buffers and scratch holds. */
#ifndef CC_PLAN_WIDE_CHECK_DATA_H
#define CC_PLAN_WIDE_CHECK_DATA_H

#include "plan/wide.h"

struct cc_wide_data {
	const struct cc_wide_plan *plan;
	struct cc_wide_cell *cells; /* the output's, and then scratch */
	uint32_t step; /* from 1 */
};

size_t cc_wide_data_bytes(const struct cc_wide_plan *plan);

/* These return 0, or -EPROTO with a sentence that names no rank or task. */

/* At the start of a send's or a receive's step: nothing else in that may race with it. */
int cc_wide_data_claim(struct cc_wide_data *data, const struct cc_wide_task *task);
int cc_wide_data_move(const struct cc_wide_data *from, const struct cc_wide_task *send,
		      struct cc_wide_data *to, const struct cc_wide_task *receive);
/* A copy or a fold. */
int cc_wide_data_compute(struct cc_wide_data *data, const struct cc_wide_task *task);
/* The output must be right, and after an AllReduce have the same bits as @model's. */
int cc_wide_data_verify(const struct cc_wide_data *data, const struct cc_wide_data *model);

#endif
