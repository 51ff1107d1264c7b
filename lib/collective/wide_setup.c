// SPDX-License-Identifier: MIT
/* What wide plans need, and which calls get one. */
#include <errno.h>
#include <stdlib.h>

#include "health/failure.h"
#include "collective/wide.h"

static bool find_groups(const struct cc_transport *transport, uint32_t *keys)
{
	bool several = false;

	for (unsigned int rank = 0; rank < transport->nranks; rank++) {
		const struct cc_host *host = &cc_member(transport, rank)->host;

		keys[rank] = host->node * CC_MAX_CPUS + host->l3_first_cpu;
		several |= keys[rank] != keys[0];
	}
	return several;
}

static bool is_ever_chosen(const struct cc_wide_table *table)
{
	for (int arithmetic = 0; arithmetic < CC_ARITHMETICS; arithmetic++)
		for (int size = 0; size < CC_SIZE_CLASSES; size++)
			if (table->choices[CC_PATTERN_ALLREDUCE][arithmetic][size].algorithm !=
			    CC_WIDE_ALGORITHMS)
				return true;
	return false;
}

static bool allocate(struct cc_wide *wide, const struct cc_transport *transport)
{
	size_t n = transport->nranks;
	bool made = !cc_wide_reserve(&wide->plan, &wide->topology, transport->rank);

	for (int plane = 0; plane < CC_MAX_PLANES; plane++) {
		wide->planes[plane].messages = malloc(2 * n * sizeof(struct cc_wide_message));
		wide->planes[plane].scratch = aligned_alloc(CC_LINE, CC_WIDE_SCRATCH_BYTES);
		made &= wide->planes[plane].messages && wide->planes[plane].scratch;
	}
	wide->unflushed = calloc(CC_MAX_PLANES * n, sizeof(struct cc_wire *));
	return made && wide->unflushed;
}

/* The fused path is taken without asking further, so the slots' table must not offer it. */
static void leave_fused_path(struct cc_comm *comm)
{
	for (size_t row = 0; row < ARRAY_SIZE(comm->table.options); row++) {
		for (int size = 0; size < CC_SIZE_CLASSES; size++) {
			struct cc_choice *staged = &comm->table.options[row][size].staged;
			bool wide = comm->transport.net ||
				    (row < CC_ARITHMETICS &&
				     comm->wide->table.choices[CC_PATTERN_ALLREDUCE][row][size]
						     .algorithm != CC_WIDE_ALGORITHMS);

			if (wide && staged->algorithm == CC_ONE_SHOT_FUSED)
				staged->algorithm = CC_ONE_SHOT_PUSHED;
		}
	}
}

int cc_wide_open(struct cc_comm *comm, const uint32_t *hosts, const char *forced,
		 bool deterministic)
{
	const struct cc_transport *transport = &comm->transport;
	enum cc_medium medium = CC_MEDIUM_MEMORY;
	uint32_t groups[CC_MAX_RANKS];
	struct cc_wide *wide;
	int err;

	if (hosts)
		medium = transport->net->verbs ? CC_MEDIUM_RDMA : CC_MEDIUM_SOCKETS;
	else if (!find_groups(transport, groups) && (!forced || comm->forced))
		return 0;
	wide = calloc(1, sizeof(*wide));
	err = wide ? cc_topology_make(&wide->topology, hosts ?: groups, transport->nranks, hosts) :
		     -ENOMEM;
	if (!err)
		cc_wide_table_fill(&wide->table, &wide->topology, medium, forced, deterministic);
	if (!err && !is_ever_chosen(&wide->table)) {
		cc_wide_close(wide);
		return 0;
	}
	if (err || !allocate(wide, transport)) {
		cc_wide_close(wide);
		return cc_fail_here(comm,
				    cc_error(-ENOMEM, "no memory for a communicator's plans"));
	}
	cc_rings_lay_out(&wide->rings, transport);
	comm->wide = wide;
	leave_fused_path(comm);
	return 0;
}

void cc_wide_close(struct cc_wide *wide)
{
	if (!wide)
		return;
	for (int plane = 0; plane < CC_MAX_PLANES; plane++) {
		free(wide->planes[plane].messages);
		free(wide->planes[plane].scratch);
	}
	free(wide->unflushed);
	free(wide->aside_data);
	cc_wide_free(&wide->plan);
	cc_topology_free(&wide->topology);
	free(wide);
}

size_t cc_wide_bytes(const struct cc_wide *wide)
{
	size_t n = wide->topology.nranks;

	return sizeof(*wide) + cc_wide_plan_bytes(&wide->plan) + READ_ONCE(wide->aside_room) +
	       CC_MAX_PLANES * (CC_WIDE_SCRATCH_BYTES + 2 * n * sizeof(struct cc_wide_message) +
				n * sizeof(struct cc_wire *));
}

struct cc_choice cc_wide_choose(const struct cc_comm *comm, const struct cc_call *call)
{
	struct cc_choice choice =
		cc_wide_find(&comm->wide->table, call->shape.pattern,
			     cc_has(call->shape, CC_FOLDS) ? call->arithmetic : CC_INTEGERS,
			     call->count << call->shift[CC_OUT]);

	if (!comm->transport.net && call->shape.pattern != CC_PATTERN_ALLREDUCE)
		choice.algorithm = CC_WIDE_ALGORITHMS;
	else if (call->uneven)
		choice = (struct cc_choice){ CC_WIDE_DIRECT, 1 };
	return choice;
}

void *cc_wide_room(struct cc_comm *comm, size_t bytes)
{
	struct cc_wide *wide = comm->wide;

	if (bytes > wide->aside_room) {
		free(wide->aside_data);
		wide->aside_data = aligned_alloc(CC_LINE, align_up(bytes, CC_LINE));
		WRITE_ONCE(wide->aside_room, wide->aside_data ? bytes : 0);
		if (wide->aside_data)
			memset(wide->aside_data, 0, bytes);
	}
	if (!wide->aside_data)
		cc_fail_here(comm, cc_error(-ENOMEM, "no memory for %zu bytes of a call", bytes));
	return wide->aside_data;
}

void cc_start_aside(struct cc_run *run, const struct cc_signature *call, enum cc_pattern pattern,
		    const void *send, void *recv, size_t bytes)
{
	struct cc_call *aside = &run->comm->wide->aside;

	*aside = (struct cc_call){ *call,
				   { (char *)send, recv },
				   bytes,
				   .shape.pattern = pattern,
				   .row = cc_table_row(pattern, CC_INTEGERS) };
	run->call = aside;
	cc_run_start(run, CC_MIDDLE);
}
