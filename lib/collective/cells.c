// SPDX-License-Identifier: MIT
/*
 * A cell is written again only after the next release has been seen, and the top cell only after
 * all ranks have arrived again, so one of each is enough. selftests/models/cells.pml models this.
 */
#include "collective/cells.h"
#include "collective/diagnosis.h"

/* Ranks pass the waking on, so that none has to look at all the others. */
#define WAKE_RADIX 4

static int arrive(struct cc_run *run, struct cc_plane *plane, const struct cc_operand *children)
{
	const struct cc_signature call = run->call->signature;
	unsigned int count = plane->task->nsrc;
	const struct cc_operand *parent = &children[count];
	struct cc_header *own = &cc_cell(plane, &children[parent->term])->header;
	uint32_t *arrivals = &cc_cell(plane, parent)->arrivals;

	cc_record_call(&own->signature, &call);
	own->slot = run->plan->rank;
	/* Only a timeout looks at this. */
	WRITE_ONCE(own->stamp, cc_stamp(plane->slots->releases + 1));
	/* Publishes the child's cell, and acquires its siblings'. Pairs with itself in theirs. */
	if (__atomic_add_fetch(arrivals, 1, __ATOMIC_ACQ_REL) != count) {
		while (plane->task[1].kind != CC_GROUP_WAIT)
			plane->task++;
		return 0;
	}
	WRITE_ONCE(*arrivals, 0);
	for (unsigned int i = 0; i < count; i++) {
		const struct cc_header *header = &cc_cell(plane, &children[i])->header;

		if (unlikely(!cc_same_call(&header->signature, &call)))
			return cc_fail_disagreement(run->comm, &call, header->slot,
						    &header->signature);
	}
	return 0;
}

static void release(struct cc_run *run, struct cc_plane *plane, struct cc_header *top)
{
	WRITE_ONCE(top->slot, run->plan->rank);
	/* Publishes the result, and ends all reads of cells. Pairs with the acquire in await(). */
	smp_store_release(&top->stamp, cc_stamp(plane->slots->releases + 1));
	cc_fence_rings();
	cc_wake_if_sleeping(&run->comm->transport, 0);
}

static int await(struct cc_run *run, struct cc_plane *plane, const struct cc_header *top)
{
	unsigned int me = run->plan->rank, n = run->comm->transport.nranks;
	struct cc_comm *comm = run->comm;
	/* Pairs with the release in release(). */
	uint32_t seen = smp_load_acquire(&top->stamp);

	if (seen != cc_stamp(plane->slots->releases + 1))
		return cc_block_on_all(run->obstacles, &top->stamp, seen,
				       me ? (me - 1) / WAKE_RADIX : 1);
	plane->slots->releases++;
	run->obstacles->since = 0;
	if (WAKE_RADIX * me + 1 < n)
		cc_fence_rings();
	for (unsigned int i = 1; i <= WAKE_RADIX && WAKE_RADIX * me + i < n; i++)
		cc_wake_if_waiting(&comm->transport, WAKE_RADIX * me + i);
	if (cc_is_traced(comm->traced) && READ_ONCE(top->slot) != me)
		cc_trace_wait(comm->traced, cc_trace_lap(comm->traced).end,
			      cc_route_to(comm, plane->number, READ_ONCE(top->slot) % n),
			      CC_TRACE_BELL_GROUP + plane->number, plane->slots->releases);
	return 0;
}

int cc_do_group_task(struct cc_run *run, struct cc_plane *plane)
{
	const struct cc_operand *operands = run->plan->operands + plane->task->first;

	if (plane->task->kind == CC_GROUP_ARRIVE)
		return arrive(run, plane, operands);
	if (plane->task->kind == CC_GROUP_WAIT)
		return await(run, plane, &cc_cell(plane, operands)->header);
	release(run, plane, &cc_cell(plane, operands)->header);
	return 0;
}
