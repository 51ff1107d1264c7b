// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "report.h"

/* What is printed without --full. */
#define BRIEF_TASKS 40
#define BRIEF_OPERANDS 4

static const char *const domains[] = { "cache", "node", "socket", "host" };

/* The nearest domain that two ranks share, or CC_DOMAIN_POD if they are on different hosts. */
static unsigned int shared_domain(const struct plan_options *options, unsigned int a,
				  unsigned int b)
{
	unsigned int domain = CC_DOMAIN_POD;

	while (domain &&
	       options->localities[a].id[domain - 1] == options->localities[b].id[domain - 1])
		domain--;
	return domain;
}

void plan_print_levels(const struct plan_options *options, const struct cc_tree *tree,
		       const char *title)
{
	if (tree->top)
		printf("\n%s:\n  level  groups  most children  most ranks  each within\n", title);
	for (unsigned int level = 1; level <= tree->top; level++) {
		unsigned int children = 0, domain = 0;

		for (unsigned int group = 0; group < tree->levels[level].ngroups; group++) {
			struct cc_range16 positions = cc_positions(tree, level, group);

			children = max_size(children, cc_length(cc_children(tree, level, group)));
			for (unsigned int at = positions.first + 1; at < positions.end; at++)
				domain = max_size(domain,
						  shared_domain(options, tree->rank_at[at - 1],
								tree->rank_at[at]));
		}
		printf("  %5u  %6d  %13u  %10d  %s\n", level, tree->levels[level].ngroups, children,
		       tree->levels[level].most_ranks,
		       domain <= CC_DOMAIN_HOST ? domains[domain] : "job");
	}
}

static void print_operand(const struct cc_plan *plan, const struct cc_task *task,
			  const struct cc_operand *operand)
{
	static const char *const spaces[] = { "no data", "input",   "output",
					      "slot",	 "scratch", "cell" };

	printf("%s", spaces[operand->space]);
	if (operand->space == CC_SLOT)
		printf(" %d", operand->slot);
	if (operand->space == CC_CELL)
		printf(" %u", cc_cell_number(operand));
	if (operand->offset && !cc_is_buffer(operand))
		printf("+%u", operand->offset);
	if (operand->nitems > 1)
		printf("[%d-%d]", operand->item, operand->item + operand->nitems - 1);
	else if (operand->nitems && plan->nitems > 1)
		printf("[%d]", operand->item);
	if (!task->ndst)
		printf(" %s rank %d", task->kind == CC_NOTIFY_WAIT ? "from" : "to", operand->peer);
	else if (cc_is_buffer(operand) && operand->peer != plan->rank)
		printf(" of rank %d", operand->peer);
	if (operand->remote)
		printf(" (host %d)", plan->topology->hosts.of[operand->peer]);
}

static void print_operands(const struct cc_plan *plan, const struct cc_task *task,
			   unsigned int first, unsigned int count, bool full)
{
	unsigned int shown = full ? count : min_size(count, BRIEF_OPERANDS);

	for (unsigned int i = 0; i < shown; i++) {
		printf("%s", i ? ", " : "");
		print_operand(plan, task, &plan->operands[task->first + first + i]);
	}
	if (shown < count)
		printf(" and %u more", count - shown);
}

void plan_print_tasks(const struct cc_plan *plan, bool full)
{
	static const char *const kinds[] = { "Notify Record", "Notify Wait", "Memcpy",
					     "Reduce_Inline", "Arrive",	     "Release",
					     "Await release" };
	unsigned int shown = full ? plan->ntasks : min_size(plan->ntasks, BRIEF_TASKS);

	printf("\nTasks of rank %u, for each slice:\n", plan->rank);
	for (unsigned int i = 0; i < shown; i++) {
		const struct cc_task *task = &plan->tasks[i];

		printf("%5u  %-15s%s", i, kinds[task->kind],
		       task->nsrc || task->ndst ? "" : "until all is sent");
		print_operands(plan, task, 0, task->nsrc, full);
		printf("%s", task->nsrc && task->ndst ? " into " : "");
		print_operands(plan, task, task->nsrc, task->ndst, full);
		printf("%s%s\n", task->final ? ", final" : "",
		       i < plan->first_repeated ? " (first slice only)" : "");
	}
	if (shown < plan->ntasks)
		printf("  and %u more lines, which --full prints\n", plan->ntasks - shown);
}

/* Over all slices, of which the last with any elements may be short. */
static size_t count_bytes(const struct plan_options *options, const struct cc_plan *plan,
			  const struct cc_operand *operand, size_t chunk)
{
	size_t slice = plan->nitems * chunk, rest = options->count % slice;
	size_t start = operand->item * chunk, length = operand->nitems * chunk;
	size_t elements = options->count / slice * length + min_size(rest, start + length) -
			  min_size(rest, start);

	if (cc_has_blocks(options->shape))
		elements = options->count * operand->nitems;
	return elements * (cc_units(operand) / operand->nitems) << options->shift;
}

struct traffic {
	size_t messages[2][2]; /* by whether they go between hosts, and whether they are received */
	size_t in_place; /* read or written in peers' buffers */
	size_t crossing[CC_DOMAINS]; /* to another rank, and then to another of each domain */
};

static void add_traffic(struct traffic *traffic, const struct plan_options *options,
			const struct cc_plan *plan, size_t chunk)
{
	for (const struct cc_task *task = plan->tasks; task < plan->tasks + plan->ntasks; task++) {
		bool waits = task->kind == CC_NOTIFY_WAIT;

		for (unsigned int i = 0; i < task->nsrc + task->ndst; i++) {
			const struct cc_operand *at = &plan->operands[task->first + i];
			size_t bytes;

			if (at->peer == plan->rank || !at->nitems ||
			    task->kind >= CC_GROUP_ARRIVE ||
			    (task->ndst && !cc_is_buffer(at) && at->space != CC_CELL))
				continue;
			bytes = count_bytes(options, plan, at, chunk);
			*(task->ndst ? &traffic->in_place :
				       &traffic->messages[at->remote][waits]) += bytes;
			for (int to = shared_domain(options, plan->rank, at->peer);
			     !waits && to >= 0; to--)
				traffic->crossing[to] += bytes;
		}
	}
}

void plan_print_peers(const struct plan_options *options, const struct cc_plan *plan, size_t chunk)
{
	static bool met[PLAN_MAX_RANKS];
	unsigned int npeers[2] = {};
	struct traffic traffic = {};

	met[plan->rank] = true;
	for (const struct cc_operand *at = plan->operands; at < plan->operands + plan->noperands;
	     at++) {
		npeers[!cc_same_host(plan->topology, plan->rank, at->peer)] += !met[at->peer];
		met[at->peer] = true;
	}
	add_traffic(&traffic, options, plan, chunk);
	for (int remote = 0; remote < 2; remote++)
		printf("Rank %u %s: peers %u, bytes sent %zu, received %zu\n", plan->rank,
		       remote ? "with other hosts" : "within its host", npeers[remote],
		       traffic.messages[remote][false], traffic.messages[remote][true]);
	if (plan->request.reach)
		printf("Rank %u in its peers' buffers: bytes %zu\n", plan->rank, traffic.in_place);
}

int plan_print_crossings(const struct plan_options *options, const struct cc_plan *like,
			 size_t chunk)
{
	struct traffic traffic = {};
	struct cc_plan plan = {};

	for (unsigned int rank = 0; rank < options->nranks; rank++) {
		int err = cc_plan_build(&plan, like->topology, rank, like->request);

		if (err)
			return err;
		add_traffic(&traffic, options, &plan, chunk);
	}
	cc_plan_free(&plan);
	printf("\nBytes of all ranks that pass to another:\n");
	for (int to = 0; to < CC_DOMAINS; to++)
		printf("  %-6s %20zu  %10.2f blocks\n", to ? domains[to - 1] : "rank",
		       traffic.crossing[to],
		       (double)traffic.crossing[to] / (double)(options->bytes ?: 1));
	return 0;
}
