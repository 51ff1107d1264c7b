// SPDX-License-Identifier: MIT
/* Prints one rank's wide plan, and what it sends. */
#include <stdio.h>

#include "plan.h"

#define BRIEF_SOURCES 4

static void print_place(const struct cc_wide_plan *plan, struct cc_wide_place place)
{
	enum cc_side side = place.space == CC_INPUT ? CC_IN : CC_OUT;

	if (place.space == CC_SLOT)
		printf("scratch[%u]", place.index);
	else if (cc_has(plan->shape, CC_SENDS_EACH << side))
		printf("%s[%u]", side == CC_IN ? "input" : "output", place.index);
	else
		printf("%s", side == CC_IN ? "input" : "output");
}

static void print_sources(const struct cc_wide_plan *plan, const struct cc_wide_task *task,
			  bool full)
{
	for (unsigned int i = 0; i < task->nsrc; i++) {
		if (!full && i == BRIEF_SOURCES) {
			printf(" and %u more", task->nsrc - i);
			break;
		}
		printf("%s", i ? ", " : "");
		print_place(plan, plan->places[task->first + i]);
	}
}

static void print_task(const struct cc_wide_plan *plan, const struct cc_wide_task *task, bool full)
{
	static const char *const verbs[] = { "send", "receive", "copy", "fold" };
	const uint16_t *group = plan->topology->group;

	printf("%-8s", verbs[task->kind]);
	if (plan->nchunks > 1 && task->nchunks > 1)
		printf("chunks %d-%d: ", task->chunk, task->chunk + task->nchunks - 1);
	else if (plan->nchunks > 1 && task->nchunks)
		printf("chunk %d: ", task->chunk);
	print_sources(plan, task, full);
	if (task->nsrc)
		printf(" into ");
	if (task->nchunks)
		print_place(plan, plan->places[task->first + task->nsrc]);
	else
		printf("no data");
	if (!task->nsrc)
		printf(" %s rank %d", task->kind == CC_WIDE_SEND ? "to" : "from", task->peer);
	if (!task->nsrc && group[task->peer] != group[plan->rank])
		printf(" (%s %d)", plan->topology->networked ? "host" : "group", group[task->peer]);
	printf("%s\n", task->final ? ", final" : "");
}

void plan_print_steps(const struct plan_request *request, const struct cc_wide_plan *plan)
{
	unsigned int nlines = request->full ? plan->ntasks :
					      min_size(plan->ntasks, PLAN_BRIEF_LINES);
	unsigned int step = 0;

	printf("\nSteps of rank %u, for each slice:\n", plan->rank);
	for (unsigned int i = 0; i < nlines; i++) {
		if (!i || plan->tasks[i - 1].ends_step)
			printf("%5u  ", ++step);
		else
			printf("%7s", "");
		print_task(plan, &plan->tasks[i], request->full);
	}
	if (!request->full)
		plan_print_omitted(plan->ntasks);
}

/* Over all slices, of which the last with any elements may be short. */
static size_t count_bytes(const struct plan_request *request, const struct cc_wide_plan *plan,
			  const struct cc_wide_task *task, size_t chunk)
{
	size_t count = request->bytes >> request->shift, slice = plan->nchunks * chunk ?: 1;
	size_t start = task->chunk * chunk, length = task->nchunks * chunk, rest = count % slice;
	size_t elements =
		count / slice * length + min_size(rest, start + length) - min_size(rest, start);

	return task->raw && request->arithmetic == CC_QUANTIZED ? elements :
								  elements << request->shift;
}

void plan_print_traffic(const struct plan_request *request, const struct cc_wide_plan *plan,
			unsigned int nplanes)
{
	struct cc_slicing slicing =
		cc_wide_slice(plan, request->bytes >> request->shift, request->shift, nplanes);
	const char *unit = plan->topology->networked ? "host" : "group";
	const uint16_t *group = plan->topology->group;
	bool met[CC_WIDE_MAX_RANKS] = {};
	/* By whether the peer is in another group. */
	unsigned int npeers[2] = {};
	size_t bytes[2][2] = {};

	for (const struct cc_wide_task *task = plan->tasks; task < plan->tasks + plan->ntasks;
	     task++) {
		bool across = group[task->peer] != group[plan->rank];

		if (task->nsrc)
			continue;
		npeers[across] += !met[task->peer];
		met[task->peer] = true;
		bytes[across][task->kind] += count_bytes(request, plan, task, slicing.chunk);
	}
	printf("Slices: %zu, with %u x %zu bytes of a block in each\n", slicing.rounds * nplanes,
	       plan->nchunks, slicing.chunk << request->shift);
	for (int across = 0; across < 2; across++)
		printf("Rank %u %s %s%s: peers %u, bytes sent %zu, received %zu\n", plan->rank,
		       across ? "with other" : "within its", unit, across ? "s" : "",
		       npeers[across], bytes[across][CC_WIDE_SEND], bytes[across][CC_WIDE_RECEIVE]);
}
