/* SPDX-License-Identifier: MIT */
/* The parts of the report of `collcomm plan` that show the tree, the tasks and the traffic. */
#ifndef COLLCOMM_PLAN_REPORT_H
#define COLLCOMM_PLAN_REPORT_H

#include "options.h"

void plan_print_levels(const struct plan_options *options, const struct cc_tree *tree,
		       const char *title);
void plan_print_tasks(const struct cc_plan *plan, bool full);
void plan_print_peers(const struct plan_options *options, const struct cc_plan *plan, size_t chunk);
/* Builds every rank's plan. Returns 0 or -ENOMEM. */
int plan_print_crossings(const struct plan_options *options, const struct cc_plan *like,
			 size_t chunk);

#endif
