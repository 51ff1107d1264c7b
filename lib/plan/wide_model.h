/* SPDX-License-Identifier: MIT */
/* What a wide plan costs. In integers, so that all ranks get the same figures. */
#ifndef CC_PLAN_WIDE_MODEL_H
#define CC_PLAN_WIDE_MODEL_H

#include "plan/wide.h"

/* Picoseconds for each byte of a chunk, by whether it is raw. */
struct cc_rate {
	uint64_t ps[2];
};

/* What a slice costs the busiest rank. */
struct cc_wide_cost {
	uint64_t opening_ps; /* for the messages that only the first slice has */
	uint64_t waiting_ps;
	uint64_t handling_ps;
	struct cc_rate within; /* copying to and from streams */
	struct cc_rate across;
	struct cc_rate wire; /* its whole group's share of the link */
	uint64_t operands; /* chunks that folds and copies load or store */
	unsigned int far_peers; /* in other groups */
};

struct cc_wide_workload {
	struct cc_wide_plan outline; /* with no arrays */
	struct cc_wide_cost cost;
};

void cc_wide_workload_count(struct cc_wide_workload *workload, const struct cc_topology *topology,
			    enum cc_medium medium, enum cc_wide_algorithm_id id,
			    enum cc_pattern pattern);
/* Nanoseconds for a call with @bytes, up to 2^40, in a block of results. */
uint64_t cc_wide_predict(const struct cc_wide_workload *workload, enum cc_arithmetic arithmetic,
			 size_t bytes, unsigned int nplanes);

/* The rivals of wide plans on one host: one-shot and two-shot through the slots. */
struct cc_slot_workloads {
	struct cc_wide_workload one_shot;
	struct cc_wide_workload two_shot;
};

void cc_slot_workloads_count(struct cc_slot_workloads *workloads,
			     const struct cc_topology *topology);
uint64_t cc_slots_predict(const struct cc_slot_workloads *workloads, enum cc_arithmetic arithmetic,
			  size_t bytes);

/* The builder reports to these while a plan has a tally. A step may be ended twice. */
void cc_wide_tally_task(const struct cc_wide_plan *plan, const struct cc_wide_task *task);
void cc_wide_tally_step(struct cc_wide_tally *tally);

#endif
