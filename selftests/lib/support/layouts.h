/* SPDX-License-Identifier: GPL-2.0 */
/* Described machines, for tests of plans that start no ranks. */
#ifndef SUPPORT_LAYOUTS_H
#define SUPPORT_LAYOUTS_H

#include "plan/choice.h"

struct layout {
	const char *name;
	unsigned int nhosts;
	unsigned int sizes[4]; /* ranks on a host. The hosts take those that are not 0 in turn. */
	/* Sockets in a host, NUMA nodes in a socket, and caches in a node. 0 means 1. */
	unsigned int sockets;
	unsigned int nodes;
	unsigned int caches;
	bool in_turns; /* ranks are dealt round the hosts, and there round the sockets and so on */
};

struct cluster {
	const char *name;
	unsigned int nranks;
	struct cc_locality *localities;
	struct cc_topology topology;
	struct cc_chooser chooser; /* for TCP, with nothing forced */
};

struct cluster *lay_out(struct layout layout);
/* Takes over @localities, which are from malloc(). */
struct cluster *make_cluster(const char *name, struct cc_locality *localities, unsigned int nranks);
void free_cluster(struct cluster *cluster);
/* Valid until the next call. */
const char *describe_request(const struct cluster *cluster, struct cc_plan_request request);

#endif
