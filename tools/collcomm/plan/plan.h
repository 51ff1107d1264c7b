/* SPDX-License-Identifier: MIT */
/* The parts of `collcomm plan`. */
#ifndef COLLCOMM_PLAN_H
#define COLLCOMM_PLAN_H

#include "plan/wide.h"

/* Lines of a plan that are printed without --full. */
#define PLAN_BRIEF_LINES 40

struct plan_request {
	struct cc_topology topology;
	enum cc_medium medium;
	const char *collective;
	struct cc_shape shape;
	const char *type;
	enum cc_arithmetic arithmetic;
	unsigned int shift; /* log2 of a result's size */
	size_t bytes; /* of a block of results */
	const char *forced; /* as COLLCOMM_ALGORITHM would, or NULL */
	const char *candidate; /* the label of one to show in place of the library's choice */
	bool deterministic;
	bool full;
	unsigned int rank;
};

/* Exits on bad input. Returns 0 or -ENOMEM. */
int plan_parse(struct plan_request *request, int argc, char **argv);

/* These print their part of the report. Those with a result return 0 or a negative errno. */
void plan_print_steps(const struct plan_request *request, const struct cc_wide_plan *plan);
void plan_print_traffic(const struct plan_request *request, const struct cc_wide_plan *plan,
			unsigned int nplanes);
int plan_report_slots(const struct plan_request *request);

void plan_print_choice(const struct plan_request *request, const char *name, const char *form,
		       unsigned int nplanes);
void plan_print_omitted(unsigned int nlines);
void plan_print_model_heading(void);
void plan_print_prediction(const char *name, const char *form, bool ordered, unsigned int nplanes,
			   uint64_t nanoseconds, bool chosen);
/* Takes the checker's result. A check that is past its limit is no failure. */
int plan_print_verdict(const struct plan_request *request, int err);

#endif
