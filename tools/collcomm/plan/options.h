/* SPDX-License-Identifier: MIT */
/* What `collcomm plan` is asked. */
#ifndef COLLCOMM_PLAN_OPTIONS_H
#define COLLCOMM_PLAN_OPTIONS_H

#include "plan/choice.h"

#define PLAN_MAX_RANKS 16384

struct plan_options {
	unsigned int nranks;
	struct cc_locality localities[PLAN_MAX_RANKS];
	enum cc_medium network;
	const char *collective;
	struct cc_shape shape;
	const char *type;
	enum cc_arithmetic arithmetic;
	unsigned int shift; /* log2 of an input element's size */
	size_t count; /* of a block */
	size_t bytes; /* of a block of results */
	enum cc_name forced; /* as COLLCOMM_ALGORITHM would */
	const char *candidate; /* the label of one to show in place of the library's choice */
	bool deterministic;
	bool zero_copy;
	bool full;
	unsigned int rank;
};

/* @options starts as zeros. Exits on bad input. */
void plan_parse(struct plan_options *options, int argc, char **argv);

#endif
