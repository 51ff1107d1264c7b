// SPDX-License-Identifier: MIT
#include "share.h"

const bool sharing_knows_topology;

bool share_cpus(struct cc_cpus *shares, unsigned int nranks)
{
	unsigned int ncpus, seen = 0;
	struct cc_host host;

	cc_host_probe(&host);
	ncpus = cc_cpus_count(&host.allowed);
	for (unsigned int cpu = 0; cpu < CC_MAX_CPUS; cpu++) {
		if (!cc_cpus_has(&host.allowed, cpu))
			continue;
		for (unsigned int rank = 0; rank < nranks; rank++)
			if (nranks <= ncpus ? seen / (ncpus / nranks) == rank :
					      nranks % ncpus || rank / (nranks / ncpus) == seen)
				add_cpu(&shares[rank], cpu);
		seen++;
	}
	return true;
}
