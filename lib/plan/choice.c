// SPDX-License-Identifier: MIT
/* In integers, so that no rank's floating-point mode can make it choose differently. */
#include <string.h>

#include "plan/choice.h"

/* Picoseconds, fitted to an Ice Lake Xeon. Only their ratios matter. */
#define STEP_PS 130000
#define CROWDED_STEP_PS 4000000
#define OPERAND_PS 8000
/* These are for a byte. */
#define CROSSING_PS 55
#define RECLAIM_PS 45
#define TOUCH_PS 8
static const uint8_t fold_ps[CC_ARITHMETICS] = { 2, 2, 16, 24 };

int cc_workload_count(struct cc_workload *workload, const struct cc_algorithm *algorithm,
		      unsigned int nranks)
{
	struct cc_plan plan;
	int err = cc_plan_build(&plan, algorithm, 0, nranks);

	if (err)
		return err;
	*workload = (struct cc_workload){ .operands = plan.nplaces, .nchunks = plan.nchunks };
	for (const struct cc_task *task = plan.tasks; task < plan.tasks + plan.ntasks; task++) {
		const struct cc_place *dst = plan.places + task->first + task->nsrc;

		workload->steps += task->kind == CC_NOTIFY_WAIT;
		workload->crossing += task->ncrossing;
		workload->touched += task->ndst ? task->nsrc + task->ndst : 0;
		workload->folded += task->kind == CC_REDUCE_INLINE ? task->nsrc : 0;
		for (unsigned int i = 0; algorithm->swaps && i < task->ndst; i++)
			workload->reclaimed += dst[i].space == CC_SLOT && dst[i].rank == dst[i].index;
	}
	cc_plan_free(&plan);
	return 0;
}

struct question {
	const struct cc_machine *machine;
	const struct cc_workload *workloads;
	const char *forced;
	enum cc_arithmetic arithmetic;
	bool need_order;
	size_t bytes;
};

static uint64_t predict(const struct question *question, struct cc_choice choice)
{
	const struct cc_workload *work = &question->workloads[choice.algorithm];
	const struct cc_algorithm *algorithm = &cc_algorithms[choice.algorithm];
	const struct cc_machine *machine = question->machine;
	size_t largest = algorithm->path == CC_ZERO_COPY ? CC_ZERO_COPY_CHUNK : machine->slot_bytes;
	size_t chunks = (size_t)choice.nplanes * work->nchunks;
	struct cc_slicing slicing = cc_slice(question->bytes, chunks, largest, CC_LINE);
	uint64_t slices = slicing.rounds * choice.nplanes;
	uint64_t steps = slicing.rounds * work->steps;
	uint64_t byte_ps = work->crossing * CROSSING_PS + work->reclaimed * RECLAIM_PS +
			   work->touched * TOUCH_PS + work->folded * fold_ps[question->arithmetic];
	uint64_t busy = slices * (work->operands * OPERAND_PS + slicing.chunk * byte_ps);
	uint64_t idle = steps * (machine->crowded ? CROWDED_STEP_PS : STEP_PS);

	/* One plane works while another waits, given enough to do. */
	if (choice.nplanes > 1 && !machine->crowded)
		idle -= min_size(idle / 2, busy / 32);
	return busy + idle;
}

static bool suits(const struct question *question, const struct cc_algorithm *algorithm,
		  bool zero_copy, bool in_place)
{
	if ((algorithm->path == CC_ZERO_COPY) != zero_copy || (in_place && algorithm->out_of_place))
		return false;
	if (algorithm->path == CC_FUSED && question->bytes > CC_FUSED_BYTES)
		return false;
	if (question->forced)
		return !strcmp(algorithm->name, question->forced);
	return algorithm->ordered || !question->need_order;
}

static struct cc_choice choose(const struct question *question, bool zero_copy, bool in_place)
{
	struct cc_choice best = { .algorithm = CC_ALGORITHMS };
	uint64_t best_time = UINT64_MAX;

	for (int id = 0; id < CC_ALGORITHMS; id++) {
		const struct cc_algorithm *algorithm = &cc_algorithms[id];
		int max_planes = algorithm->path == CC_STAGED ? CC_MAX_PLANES : 1;

		if (!suits(question, algorithm, zero_copy, in_place))
			continue;
		/* Every call sends headers to all, so what fits beside them travels for free. */
		if (algorithm->path == CC_FUSED)
			return (struct cc_choice){ id, 1 };
		for (int nplanes = 1; nplanes <= max_planes; nplanes++) {
			struct cc_choice choice = { id, nplanes };
			uint64_t time = predict(question, choice);

			if (time < best_time) {
				best = choice;
				best_time = time;
			}
		}
	}
	return best;
}

/*
 * While a rank's buffers fit its own cache, peers that touch them make it fetch every line back
 * afterwards, and staging wins. Ranks that share a CPU have lost their caches anyway.
 */
static bool zero_copy_wins(const struct cc_machine *machine, size_t bytes)
{
	if (machine->nranks == 1)
		return false;
	if (machine->crowded)
		return bytes >= 64 * CC_KIB;
	return bytes >= min_size(machine->l2_bytes / 3, CC_MIB);
}

static bool is_ordered(const char *name)
{
	for (int id = 0; id < CC_ALGORITHMS; id++)
		if (!strcmp(name, cc_algorithms[id].name))
			return cc_algorithms[id].ordered;
	return false;
}

void cc_table_fill(struct cc_table *table, const struct cc_machine *machine,
		   const struct cc_workload workloads[CC_ALGORITHMS], const char *forced,
		   bool deterministic)
{
	const struct cc_choice none = { .algorithm = CC_ALGORITHMS };

	for (int arithmetic = 0; arithmetic < CC_ARITHMETICS; arithmetic++) {
		struct question question = { machine, workloads, forced, arithmetic,
					     .need_order = arithmetic != CC_INTEGERS };

		if (forced && question.need_order && !is_ordered(forced) &&
		    (deterministic || arithmetic == CC_QUANTIZED))
			question.forced = NULL;
		for (int size_class = 0; size_class < CC_SIZE_CLASSES; size_class++) {
			struct cc_options *options = &table->options[arithmetic][size_class];

			question.bytes = (size_t)1 << size_class;
			*options = (struct cc_options){ choose(&question, false, false),
							{ none, none } };
			if (!zero_copy_wins(machine, question.bytes))
				continue;
			options->zero_copy[false] = choose(&question, true, false);
			options->zero_copy[true] = choose(&question, true, true);
		}
	}
}
