// SPDX-License-Identifier: MIT
#include "plan/wide.h"

void cc_wide_table_fill(struct cc_wide_table *table, const struct cc_topology *topology,
			enum cc_medium medium, const char *forced, bool deterministic)
{
	struct cc_choice choice = { CC_WIDE_DIRECT, 1 };

	if (medium == CC_MEDIUM_MEMORY)
		choice.algorithm = CC_WIDE_ALGORITHMS;
	for (int pattern = 0; pattern < CC_PATTERNS; pattern++)
		for (int arithmetic = 0; arithmetic < CC_ARITHMETICS; arithmetic++)
			for (int size_class = 0; size_class < CC_SIZE_CLASSES; size_class++)
				table->choices[pattern][arithmetic][size_class] = choice;
}
