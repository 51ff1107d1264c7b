// SPDX-License-Identifier: MIT

#include "comm/patience.h"

/* Loads are in these parts of a CPU, and rounded down. */
#define WHOLE_CPU 65536

enum cc_patience cc_choose_patience(const struct cc_member *members, unsigned int nranks,
				    unsigned int rank)
{
	const struct cc_host *mine = &members[rank].host;
	uint64_t cpus = cc_cpus_count(&mine->allowed), load = 0, under_quota = 0;
	struct cc_cpus quota_cpus = {};

	for (unsigned int other = 0; other < nranks; other++) {
		const struct cc_host *host = &members[other].host;

		/* A rank is taken to spread its time evenly over the CPUs that it may use. */
		load += (uint64_t)WHOLE_CPU * cc_cpus_common(&host->allowed, &mine->allowed) /
			max_size(cc_cpus_count(&host->allowed), 1);
		if (!host->quota_millicpus || host->quota_group != mine->quota_group)
			continue;
		under_quota++;
		for (size_t i = 0; i < ARRAY_SIZE(quota_cpus.words); i++)
			quota_cpus.words[i] |= host->allowed.words[i];
	}
	if (1000 * min_size(under_quota, cc_cpus_count(&quota_cpus)) > mine->quota_millicpus)
		return CC_SLEEP;
	return load > cpus * WHOLE_CPU ? CC_YIELD : CC_SPIN;
}

const char *cc_patience_name(enum cc_patience patience)
{
	static const char *const names[] = { "spin", "yield", "sleep" };

	return names[patience];
}
