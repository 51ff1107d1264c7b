/* SPDX-License-Identifier: MIT */
/* Sizes that were measured on a host, and that replace the model's. See bootstrap/tuning.h. */
#ifndef CC_BASE_CROSSOVERS_H
#define CC_BASE_CROSSOVERS_H

#include <stdint.h>

/* One for each row of the table of plans, but for the scans'. */
#define CC_TUNED_ROWS 11

enum cc_crossover {
	CC_PAST_ONE_SHOT, /* AllReduce's staging takes a plan of more steps */
	CC_TO_ZERO_COPY,
	CC_CROSSOVERS
};

#define CC_UNTUNED 0
#define CC_NEVER_CROSSED UINT8_MAX

struct cc_crossovers {
	uint16_t nranks; /* 0: there are none */
	uint8_t shift[CC_TUNED_ROWS][CC_CROSSOVERS]; /* log2 of the first size class past each */
};

#endif
