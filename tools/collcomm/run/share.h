/* SPDX-License-Identifier: MIT */
/* Shares out the CPUs that this process may use. */
#ifndef COLLCOMM_SHARE_H
#define COLLCOMM_SHARE_H

#include "base/host.h"

/* False in a build without hwloc, which goes by the CPUs' numbers alone. */
extern const bool sharing_knows_topology;

/*
 * Gives each rank the same number of cores, or with more ranks than cores, of hardware threads.
 * With more ranks than those, it puts equally many on each if it can, and else lets all use all.
 * @shares starts empty. Returns false if the CPUs cannot be found.
 */
bool share_cpus(struct cc_cpus *shares, unsigned int nranks);

static inline void add_cpu(struct cc_cpus *cpus, unsigned int cpu)
{
	if (cpu < CC_MAX_CPUS)
		cpus->words[cpu / 64] |= 1ULL << cpu % 64;
}

/* Prints a list such as "0-3,8". */
void print_cpus(const struct cc_cpus *cpus);

#endif
