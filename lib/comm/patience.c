// SPDX-License-Identifier: MIT

#include "comm/patience.h"

/* Loads are in these parts of a CPU, and rounded down. */
#define WHOLE_CPU 65536

unsigned int cc_count_sharers(const struct cc_member *members, unsigned int nranks,
			      unsigned int rank)
{
	const struct cc_cpus *mine = &members[rank].host.allowed;
	uint64_t load = 0;

	/* A rank is taken to spread its time evenly over the CPUs that it may use. */
	for (unsigned int other = 0; other < nranks; other++) {
		const struct cc_cpus *its = &members[other].host.allowed;

		load += (uint64_t)WHOLE_CPU * cc_cpus_common(its, mine) /
			max_size(cc_cpus_count(its), 1);
	}
	return div_round_up(load, max_size(cc_cpus_count(mine), 1) * WHOLE_CPU);
}

enum cc_patience cc_choose_patience(const struct cc_member *members, unsigned int nranks,
				    unsigned int rank)
{
	const struct cc_host *mine = &members[rank].host;
	struct cc_cpus quota_cpus = {};
	uint64_t under_quota = 0;

	for (unsigned int other = 0; other < nranks; other++) {
		const struct cc_host *host = &members[other].host;

		if (!host->quota_millicpus || host->quota_group != mine->quota_group)
			continue;
		under_quota++;
		for (size_t i = 0; i < ARRAY_SIZE(quota_cpus.words); i++)
			quota_cpus.words[i] |= host->allowed.words[i];
	}
	if (1000 * min_size(under_quota, cc_cpus_count(&quota_cpus)) > mine->quota_millicpus)
		return CC_SLEEP;
	return cc_count_sharers(members, nranks, rank) > 1 ? CC_YIELD : CC_SPIN;
}

const char *cc_patience_name(enum cc_patience patience)
{
	static const char *const names[] = { "spin", "yield", "sleep" };

	return names[patience];
}
