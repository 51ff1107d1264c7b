// SPDX-License-Identifier: MIT
#include <hwloc.h>

#include "share.h"

const bool sharing_knows_topology = true;

static void add_cpuset(struct cc_cpus *cpus, hwloc_const_cpuset_t set)
{
	for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu))
		add_cpu(cpus, cpu);
}

static void restrict_to_own_cpus(hwloc_topology_t topology)
{
	hwloc_cpuset_t own = hwloc_bitmap_alloc();

	if (own && !hwloc_get_cpubind(topology, own, HWLOC_CPUBIND_PROCESS))
		hwloc_topology_restrict(topology, own, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS);
	hwloc_bitmap_free(own);
}

/*
 * Deals @nranks ranks, at @each units of @depth apiece, to the units under @parent.
 * A child takes whole ranks if those fit; so a rank spans two caches or nodes only when it must.
 */
static void deal(hwloc_topology_t topology, hwloc_obj_t parent, int depth, unsigned int each,
		 struct cc_cpus *shares, unsigned int nranks)
{
	unsigned int room = 0, passed = 0, dealt = 0;
	hwloc_obj_t unit = NULL, child;

	for (child = parent->first_child; child && parent->depth < depth;
	     child = child->next_sibling)
		room += hwloc_get_nbobjs_inside_cpuset_by_depth(topology, child->cpuset, depth) /
			each;
	if (room < nranks) {
		for (unsigned int i = 0; i < nranks * each; i++) {
			unit = hwloc_get_next_obj_inside_cpuset_by_depth(topology, parent->cpuset,
									 depth, unit);
			add_cpuset(&shares[i / each], unit->cpuset);
		}
		return;
	}
	for (child = parent->first_child; dealt < nranks; child = child->next_sibling) {
		unsigned int due;

		passed += hwloc_get_nbobjs_inside_cpuset_by_depth(topology, child->cpuset, depth) /
			  each;
		due = div_round_up((size_t)passed * nranks, room);
		if (due > dealt)
			deal(topology, child, depth, each, shares + dealt, due - dealt);
		dealt = due;
	}
}

static void share_topology(hwloc_topology_t topology, struct cc_cpus *shares, unsigned int nranks)
{
	int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
	hwloc_obj_t root = hwloc_get_root_obj(topology);
	unsigned int units = hwloc_get_nbobjs_by_depth(topology, depth);

	if (nranks > units) {
		depth = hwloc_get_type_depth(topology, HWLOC_OBJ_PU);
		units = hwloc_get_nbobjs_by_depth(topology, depth);
	}
	if (nranks <= units) {
		deal(topology, root, depth, units / nranks, shares, nranks);
		return;
	}
	for (unsigned int rank = 0; rank < nranks; rank++) {
		hwloc_obj_t unit = hwloc_get_obj_by_depth(topology, depth, rank * units / nranks);

		add_cpuset(&shares[rank], nranks % units ? root->cpuset : unit->cpuset);
	}
}

bool share_cpus(struct cc_cpus *shares, unsigned int nranks)
{
	hwloc_topology_t topology;
	bool loaded;

	if (hwloc_topology_init(&topology))
		return false;
	loaded = !hwloc_topology_load(topology);
	if (loaded) {
		restrict_to_own_cpus(topology);
		share_topology(topology, shares, nranks);
	}
	hwloc_topology_destroy(topology);
	return loaded;
}
