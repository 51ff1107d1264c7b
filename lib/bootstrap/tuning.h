/* SPDX-License-Identifier: MIT */
/* Tuning files, which users keep. Documentation/tuning.rst defines them. */
#ifndef CC_BOOTSTRAP_TUNING_H
#define CC_BOOTSTRAP_TUNING_H

#include <stdio.h>

#include "plan/choice.h"

#define CC_MAX_TUNINGS 32

struct cc_tunings {
	unsigned int count;
	struct cc_crossovers list[CC_MAX_TUNINGS];
};

extern const char *const cc_tuned_row_names[CC_TUNED_ROWS];
extern const char *const cc_crossover_names[CC_CROSSOVERS];

int cc_tunings_read(struct cc_tunings *tunings, const char *path);
void cc_tunings_write(const struct cc_tunings *tunings, FILE *file);
/* With no ranks, if there are none for @nranks. */
struct cc_crossovers cc_tunings_find(const struct cc_tunings *tunings, unsigned int nranks);
/* In place of any for the same number of ranks. */
int cc_tunings_add(struct cc_tunings *tunings, const struct cc_crossovers *crossovers);

#endif
