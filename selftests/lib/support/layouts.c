// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "layouts.h"
#include "ranks.h"

static struct cc_locality locate(struct layout layout, unsigned int host, unsigned int place,
				 unsigned int size)
{
	unsigned int sockets = layout.sockets ?: 1, nodes = layout.nodes ?: 1;
	unsigned int caches = layout.caches ?: 1, cache = place * sockets * nodes * caches / size;

	if (layout.in_turns)
		return (struct cc_locality){ { place / sockets / nodes % caches,
					       place / sockets % nodes, place % sockets, host } };
	return (struct cc_locality){ { cache % caches, cache / caches % nodes,
				       cache / caches / nodes, host } };
}

struct cluster *lay_out(struct layout layout)
{
	unsigned int nsizes = 1, largest = layout.sizes[0], nranks = 0;
	struct cc_locality *localities;

	while (nsizes < ARRAY_SIZE(layout.sizes) && layout.sizes[nsizes])
		largest = max_size(largest, layout.sizes[nsizes++]);
	localities = calloc((size_t)layout.nhosts * largest, sizeof(*localities));
	CHECK(localities);
	for (unsigned int i = 0; i < layout.nhosts * largest; i++) {
		unsigned int host = layout.in_turns ? i % layout.nhosts : i / largest;
		unsigned int place = layout.in_turns ? i / layout.nhosts : i % largest;
		unsigned int size = layout.sizes[host % nsizes];

		if (place < size)
			localities[nranks++] = locate(layout, host, place, size);
	}
	return make_cluster(layout.name, localities, nranks);
}

struct cluster *make_cluster(const char *name, struct cc_locality *localities, unsigned int nranks)
{
	const struct cc_machine machine = { CC_SOCKETS, .l2_bytes = CC_MIB };
	struct cluster *cluster = calloc(1, sizeof(*cluster));

	CHECK(cluster);
	cluster->name = name;
	cluster->nranks = nranks;
	cluster->localities = localities;
	CHECK_OK(cc_topology_make(&cluster->topology, localities, nranks, true));
	cc_chooser_init(&cluster->chooser, &cluster->topology, &machine, CC_NO_NAME, false);
	return cluster;
}

void free_cluster(struct cluster *cluster)
{
	cc_topology_free(&cluster->topology);
	free(cluster->localities);
	free(cluster);
}

const char *describe_request(const struct cluster *cluster, struct cc_plan_request request)
{
	static char text[256];

	snprintf(text, sizeof(text),
		 "%s, %u ranks: %s, spread %d, pattern %d, root %d, order %d, widths %d, reach %d",
		 cluster->name, cluster->nranks, cc_algorithms[request.algorithm].label,
		 request.spread, request.shape.pattern, request.shape.root, request.order,
		 request.widths, request.reach);
	return text;
}
