// SPDX-License-Identifier: MIT
/*
 * Two-shot: each rank adds up one share of the elements, and then hands its results to all. As a
 * rule that is the hierarchical plan. But where a host is one domain and its ranks can reach each
 * other's buffers, levels save nothing, so each reads its share straight from all the inputs.
 */
#include "plan/algorithms/barrier.h"
#include "plan/algorithms/hierarchical.h"
#include "plan/algorithms/sums.h"
#include "plan/algorithms/two_shot.h"

static bool needs_no_levels(const struct cc_builder *builder)
{
	struct cc_plan_request request = builder->request;

	if (!builder->topology->is_one_domain || cc_is_flat(builder->topology))
		return false;
	if (request.shape.pattern == CC_PATTERN_REDUCE)
		return request.reach == CC_WRITE_OUTPUTS;
	return request.shape.pattern == CC_PATTERN_ALLREDUCE && request.reach >= CC_READ_OUTPUTS;
}

static struct cc_operand read_share(unsigned int rank, const void *share)
{
	return cc_input(rank, *(const struct cc_range16 *)share);
}

void cc_build_two_shot(struct cc_builder *builder)
{
	const struct cc_topology *topology = builder->topology;
	unsigned int me = builder->rank, n = topology->nranks;
	struct cc_shape shape = builder->request.shape;
	bool to_root = shape.pattern == CC_PATTERN_REDUCE;
	struct cc_range16 share = cc_item(me);
	struct cc_operand result = cc_output(builder, to_root ? shape.root : me, share);

	if (!needs_no_levels(builder)) {
		cc_build_hierarchical_two_shot(builder);
		return;
	}
	builder->plan->nitems = n;
	cc_add_up_inputs(builder, n, read_share, &share, result);
	if (builder->request.reach != CC_WRITE_OUTPUTS)
		cc_add_barrier(builder, topology->tree.top);
	for (unsigned int step = 1; !to_root && step < n; step++) {
		unsigned int peer = (me + step) % n;

		if (builder->request.reach == CC_WRITE_OUTPUTS)
			cc_add_copy(builder, result, cc_output(builder, peer, share));
		else
			cc_add_copy(builder, cc_output(builder, peer, cc_item(peer)),
				    cc_output(builder, me, cc_item(peer)));
	}
	/* The caller may change its buffers as soon as the call returns. */
	cc_add_barrier(builder, topology->tree.top);
}
