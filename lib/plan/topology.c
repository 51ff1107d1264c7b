// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "plan/topology.h"

/* Both are powers of two, so that their groups are whole subtrees of the sum. */
#define HOST_RADIX 8
/* A message to another host costs a system call, which a leader pays for each child. */
#define NETWORK_RADIX 4

static int number_hosts(struct cc_hosts *hosts, const struct cc_locality *localities,
			unsigned int nranks)
{
	unsigned int highest = 0;
	uint16_t *numbers;

	for (unsigned int rank = 0; rank < nranks; rank++)
		highest = max_size(highest, localities[rank].id[CC_DOMAIN_HOST]);
	numbers = calloc(highest + 1, sizeof(*numbers));
	hosts->of = calloc(3 * (size_t)nranks ?: 1, sizeof(*hosts->of));
	for (unsigned int rank = 0; numbers && hosts->of && rank < nranks; rank++) {
		uint16_t *number = &numbers[localities[rank].id[CC_DOMAIN_HOST]];

		hosts->place = hosts->of + nranks;
		hosts->size = hosts->place + nranks;
		if (!*number)
			*number = ++hosts->count;
		hosts->of[rank] = *number - 1;
		hosts->place[rank] = hosts->size[*number - 1]++;
		hosts->largest = max_size(hosts->largest, hosts->size[*number - 1]);
	}
	free(numbers);
	return hosts->count ? 0 : -ENOMEM;
}

/*
 * Where ranks are dealt round the dies or sockets, such a group can add none of its inputs, and
 * would only pass them on. Sums then go up a tree without it. This finds the nearest domain in
 * which most of the ranks that are added first, at places 0 and 1, 2 and 3..., are together.
 */
static int find_nearest_sums(const struct cc_topology *topology,
			     const struct cc_locality *localities)
{
	const struct cc_hosts *hosts = &topology->hosts;
	uint16_t *last = calloc(hosts->count, sizeof(*last));
	unsigned int pairs = 0, together[CC_DOMAIN_HOST] = {};
	int nearest = 0;

	if (!last)
		return -ENOMEM;
	for (unsigned int rank = 0; rank < topology->nranks; rank++) {
		unsigned int host = hosts->of[rank], other = last[host];

		last[host] = rank;
		if (hosts->size[host] <= CC_CHAIN_RANKS || hosts->place[rank] % 2 == 0)
			continue;
		pairs++;
		for (int domain = CC_DOMAIN_HOST;
		     domain-- && localities[rank].id[domain] == localities[other].id[domain];)
			together[domain]++;
	}
	free(last);
	while (nearest < CC_DOMAIN_HOST && 2 * together[nearest] < pairs)
		nearest++;
	return nearest;
}

int cc_topology_make(struct cc_topology *topology, const struct cc_locality *localities,
		     unsigned int nranks, bool with_binary_tree)
{
	struct cc_tree_shape shape = { CC_DOMAIN_CACHE, HOST_RADIX, NETWORK_RADIX };
	struct cc_hosts *hosts = &topology->hosts;
	int err, nearest;

	*topology = (struct cc_topology){ .nranks = nranks };
	topology->is_one_domain =
		!memcmp(localities, localities + 1, (nranks - 1) * sizeof(*localities));
	err = number_hosts(hosts, localities, nranks);
	err = err ?: cc_tree_make(&topology->tree, hosts, localities, nranks, shape);
	nearest = err ?: find_nearest_sums(topology, localities);
	if (nearest < 0)
		return nearest;
	shape.nearest = nearest;
	if (nearest != CC_DOMAIN_CACHE)
		err = cc_tree_make(&topology->sum_tree, hosts, localities, nranks, shape);
	if (!err && with_binary_tree)
		err = cc_tree_make(&topology->binary_tree, hosts, localities, nranks,
				   (struct cc_tree_shape){ CC_DOMAIN_HOST, 2, 2 });
	return err;
}

void cc_topology_free(struct cc_topology *topology)
{
	cc_tree_free(&topology->tree);
	cc_tree_free(&topology->sum_tree);
	cc_tree_free(&topology->binary_tree);
	free(topology->hosts.of);
	*topology = (struct cc_topology){};
}

size_t cc_topology_bytes(const struct cc_topology *topology)
{
	return 3 * sizeof(uint16_t) * topology->nranks + cc_tree_bytes(&topology->tree) +
	       cc_tree_bytes(&topology->sum_tree) + cc_tree_bytes(&topology->binary_tree);
}
