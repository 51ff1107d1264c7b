// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "share.h"

void print_cpus(const struct cc_cpus *cpus)
{
	const char *separator = "";

	for (unsigned int first = 0; first < CC_MAX_CPUS; first++) {
		unsigned int last = first;

		if (!cc_cpus_has(cpus, first))
			continue;
		while (last + 1 < CC_MAX_CPUS && cc_cpus_has(cpus, last + 1))
			last++;
		printf(last > first ? "%s%u-%u" : "%s%u", separator, first, last);
		separator = ",";
		first = last;
	}
}
