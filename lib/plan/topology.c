// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "plan/wide.h"

/* Uses @members for each group's first rank, and leaves each group's size after its @first. */
static void number_groups(struct cc_topology *topology, const uint32_t *keys)
{
	for (unsigned int rank = 0; rank < topology->nranks; rank++) {
		unsigned int group = 0;

		while (group < topology->ngroups && keys[topology->members[group]] != keys[rank])
			group++;
		if (group == topology->ngroups)
			topology->members[topology->ngroups++] = rank;
		topology->group[rank] = group;
		topology->position[rank] = topology->first[group + 1]++;
	}
}

int cc_topology_make(struct cc_topology *topology, const uint32_t *keys, unsigned int nranks,
		     bool networked)
{
	uint16_t *arrays = calloc(4 * (size_t)nranks + 1, sizeof(*arrays));

	*topology = (struct cc_topology){ .nranks = nranks, .networked = networked };
	if (!arrays)
		return -ENOMEM;
	topology->group = arrays;
	topology->members = topology->group + nranks;
	topology->position = topology->members + nranks;
	topology->first = topology->position + nranks;
	number_groups(topology, keys);
	for (unsigned int group = 0; group < topology->ngroups; group++)
		topology->first[group + 1] += topology->first[group];
	for (unsigned int rank = 0; rank < nranks; rank++) {
		topology->position[rank] += topology->first[topology->group[rank]];
		topology->members[topology->position[rank]] = rank;
	}
	return 0;
}

void cc_topology_free(struct cc_topology *topology)
{
	free(topology->group);
	*topology = (struct cc_topology){};
}

unsigned int cc_smallest_group(const struct cc_topology *topology)
{
	unsigned int smallest = 0;

	for (unsigned int group = 1; group < topology->ngroups; group++)
		if (cc_group_size(topology, group) < cc_group_size(topology, smallest))
			smallest = group;
	return smallest;
}

unsigned int cc_largest_group(const struct cc_topology *topology)
{
	unsigned int largest = 0;

	for (unsigned int group = 1; group < topology->ngroups; group++)
		if (cc_group_size(topology, group) > cc_group_size(topology, largest))
			largest = group;
	return largest;
}
