// SPDX-License-Identifier: MIT
/* Fills the table of wide plans with the fastest that the model knows and the rules allow. */
#include <string.h>

#include "plan/wide_model.h"

/* Streams cost memory and set-up: a second plane, and each far peer, must save this part. */
#define PLANE_MARGIN 16
#define PEER_MARGIN 128
/* The slots' own model has been fitted, so a wide plan must beat them by this part. */
#define SLOT_MARGIN 4

struct question {
	const struct cc_wide_workload *workloads;
	const struct cc_slot_workloads *slots; /* if they are a candidate */
	unsigned int candidates; /* a bit for each algorithm */
	enum cc_arithmetic arithmetic;
};

static struct cc_choice choose(const struct question *question, size_t bytes)
{
	struct cc_choice best = { CC_WIDE_ALGORITHMS, 1 };
	uint64_t best_time = UINT64_MAX;

	if (question->slots) {
		best_time = cc_slots_predict(question->slots, question->arithmetic, bytes);
		best_time -= best_time / SLOT_MARGIN;
	}
	for (int id = 0; id < CC_WIDE_ALGORITHMS; id++) {
		if (!(question->candidates >> id & 1))
			continue;
		for (unsigned int nplanes = 1; nplanes <= CC_MAX_PLANES; nplanes++) {
			uint64_t time = cc_wide_predict(&question->workloads[id],
							question->arithmetic, bytes, nplanes);

			time += time * question->workloads[id].cost.far_peers / PEER_MARGIN;
			time += time / PLANE_MARGIN * (nplanes - 1);
			if (time < best_time) {
				best = (struct cc_choice){ id, nplanes };
				best_time = time;
			}
		}
	}
	return best;
}

/* Those that serve @pattern; of them, only the ordered, and with a @name only its forms. */
static unsigned int find_algorithms(enum cc_pattern pattern, bool ordered, const char *name)
{
	unsigned int found = 0;

	for (int id = 0; id < CC_WIDE_ALGORITHMS; id++) {
		const struct cc_algorithm *algorithm = &cc_wide_algorithms[id].common;

		if (cc_wide_serves(id, pattern) && (algorithm->ordered || !ordered) &&
		    (!name || !strcmp(name, algorithm->name)))
			found |= 1U << id;
	}
	return found;
}

/* None, if some form of @forced would break the order: what remains might not suit all sizes. */
static unsigned int find_forced(enum cc_pattern pattern, bool need_order, const char *forced)
{
	unsigned int forms;

	if (!forced || pattern != CC_PATTERN_ALLREDUCE)
		return 0;
	forms = find_algorithms(pattern, false, forced);
	return forms == find_algorithms(pattern, need_order, forced) ? forms : 0;
}

static bool folds_floats(enum cc_pattern pattern, enum cc_arithmetic arithmetic)
{
	return cc_has((struct cc_shape){ pattern, 0 }, CC_FOLDS) && arithmetic != CC_INTEGERS;
}

bool cc_wide_needs_order(enum cc_pattern pattern, enum cc_arithmetic arithmetic, bool deterministic)
{
	return folds_floats(pattern, arithmetic) &&
	       !cc_may_force_disorder(arithmetic, deterministic);
}

static void fill_row(struct cc_choice row[CC_SIZE_CLASSES], const struct question *question)
{
	for (int size_class = 0; size_class < CC_SIZE_CLASSES; size_class++)
		row[size_class] = choose(question, (size_t)1 << size_class);
}

static void count_workloads(struct cc_wide_workload workloads[CC_WIDE_ALGORITHMS],
			    const struct cc_topology *topology, enum cc_medium medium,
			    enum cc_pattern pattern)
{
	for (int id = 0; id < CC_WIDE_ALGORITHMS; id++)
		if (cc_wide_serves(id, pattern))
			cc_wide_workload_count(&workloads[id], topology, medium, id, pattern);
}

static void fill_for_hosts(struct cc_wide_table *table, const struct cc_topology *topology,
			   enum cc_medium medium, const char *forced, bool deterministic)
{
	struct cc_wide_workload workloads[CC_WIDE_ALGORITHMS];

	for (int pattern = 0; pattern < CC_PATTERNS; pattern++) {
		count_workloads(workloads, topology, medium, pattern);
		for (int arithmetic = 0; arithmetic < CC_ARITHMETICS; arithmetic++) {
			bool ordered = cc_wide_needs_order(pattern, arithmetic, deterministic);
			struct question question = { workloads, .arithmetic = arithmetic };

			question.candidates =
				find_forced(pattern, ordered, forced) ?:
					find_algorithms(pattern, folds_floats(pattern, arithmetic),
							NULL);
			fill_row(table->choices[pattern][arithmetic], &question);
		}
	}
}

/* Only a hierarchical AllReduce can beat the slots, and floats take one only if it is forced. */
static void fill_for_one_host(struct cc_wide_table *table, const struct cc_topology *topology,
			      const char *forced, bool deterministic)
{
	const enum cc_pattern allreduce = CC_PATTERN_ALLREDUCE;
	struct cc_wide_workload workloads[CC_WIDE_ALGORITHMS];
	struct question question = { .workloads = workloads };
	struct cc_slot_workloads slots;

	for (int pattern = 0; pattern < CC_PATTERNS; pattern++)
		for (int arithmetic = 0; arithmetic < CC_ARITHMETICS; arithmetic++)
			fill_row(table->choices[pattern][arithmetic], &question);
	if (forced ? strcmp(forced, CC_NAME_HIERARCHICAL) != 0 : topology->ngroups == 1)
		return;
	count_workloads(workloads, topology, CC_MEDIUM_MEMORY, allreduce);
	if (!forced) {
		cc_slot_workloads_count(&slots, topology);
		question.slots = &slots;
		question.candidates = find_algorithms(allreduce, false, CC_NAME_HIERARCHICAL);
		fill_row(table->choices[allreduce][CC_INTEGERS], &question);
		return;
	}
	for (int arithmetic = 0; arithmetic < CC_ARITHMETICS; arithmetic++) {
		question.arithmetic = arithmetic;
		question.candidates =
			find_forced(allreduce,
				    cc_wide_needs_order(allreduce, arithmetic, deterministic),
				    forced);
		fill_row(table->choices[allreduce][arithmetic], &question);
	}
}

void cc_wide_table_fill(struct cc_wide_table *table, const struct cc_topology *topology,
			enum cc_medium medium, const char *forced, bool deterministic)
{
	if (medium == CC_MEDIUM_MEMORY)
		fill_for_one_host(table, topology, forced, deterministic);
	else
		fill_for_hosts(table, topology, medium, forced, deterministic);
}
