// SPDX-License-Identifier: MIT
/* In integers, so that no rank's floating-point mode can make it choose differently. */
#include <string.h>

#include "plan/choice.h"

/* Picoseconds, fitted to an Ice Lake Xeon. Only their ratios matter. */
#define STEP_PS 150000
#define CROWDED_STEP_PS 4000000
#define OPERAND_PS 8000
/* These are for a byte. One that is still in its writer's first-level cache is slower to fetch. */
#define CROSSING_PS 55
#define CROSSING_FROM_L1_PS 90
#define RECLAIM_PS 45
#define TOUCH_PS 8
#define STAYS_IN_L1 (16 * CC_KIB)
static const uint8_t fold_ps[CC_ARITHMETICS] = { 2, 2, 8, 24 };

static void count_task(struct cc_workload *workload, const struct cc_plan *plan,
		       const struct cc_task *task)
{
	const struct cc_place *places = plan->places + task->first;
	bool reads_raw = task->kind == CC_REDUCE_INLINE || !task->final;

	if (task->kind == CC_REDUCE_INLINE)
		workload->folded += task->nsrc;
	/* A result that replaces the input in its slot needs all of its own lines to cross. */
	if (reads_raw && (plan->algorithm->swaps || plan->algorithm->out_of_place))
		workload->crossing.raw += task->ncrossing;
	else
		workload->crossing.results += task->ncrossing;
	for (unsigned int i = 0; i < task->nsrc + task->ndst; i++) {
		if (places[i].raw || places[i].space == CC_INPUT)
			workload->touched.raw++;
		else
			workload->touched.results++;
		if (i >= task->nsrc && places[i].raw && places[i].rank == places[i].index)
			workload->reclaimed++;
	}
}

int cc_workload_count(struct cc_workload *workload, const struct cc_algorithm *algorithm,
		      unsigned int nranks)
{
	struct cc_plan plan;
	int err = cc_plan_build(&plan, algorithm, 0, nranks);

	if (err)
		return err;
	*workload = (struct cc_workload){ .operands = plan.nplaces, .nchunks = plan.nchunks };
	for (const struct cc_task *task = plan.tasks; task < plan.tasks + plan.ntasks; task++) {
		workload->steps += task->kind == CC_NOTIFY_WAIT;
		if (task->ndst)
			count_task(workload, &plan, task);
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
	bool read_only;
};

static uint64_t predict(const struct question *question, struct cc_choice choice)
{
	const struct cc_workload *work = &question->workloads[choice.algorithm];
	const struct cc_algorithm *algorithm = &cc_algorithms[choice.algorithm];
	const struct cc_machine *machine = question->machine;
	size_t largest = cc_largest_chunk(algorithm, machine->slot_bytes, question->bytes);
	struct cc_slicing slicing =
		cc_slice(question->bytes, (size_t)choice.nplanes * work->nchunks, largest, CC_LINE);
	uint64_t chunk = slicing.chunk,
		 raw = question->arithmetic == CC_QUANTIZED ? chunk / 2 : chunk;
	uint64_t crossing = work->crossing.raw * raw + work->crossing.results * chunk;
	uint64_t step = machine->crowded ? CROWDED_STEP_PS : STEP_PS;
	bool in_l1 = crossing <= STAYS_IN_L1 * min_size(work->steps, 2);
	uint64_t slice = crossing * (in_l1 ? CROSSING_FROM_L1_PS : CROSSING_PS) +
			 work->reclaimed * raw * RECLAIM_PS +
			 (work->touched.raw * raw + work->touched.results * chunk) * TOUCH_PS +
			 work->folded * chunk * fold_ps[question->arithmetic] +
			 (uint64_t)work->operands * OPERAND_PS;

	/* Planes share a context switch, and once under way one works while another waits. */
	if (machine->crowded)
		step /= choice.nplanes;
	else if (choice.nplanes > 1 && slicing.rounds > 1)
		step = step * 3 / 4;
	return slicing.rounds * choice.nplanes * (slice + work->steps * step);
}

uint64_t cc_predict(const struct cc_machine *machine,
		    const struct cc_workload workloads[CC_ALGORITHMS], struct cc_choice choice,
		    enum cc_arithmetic arithmetic, size_t bytes)
{
	struct question question = { machine, workloads, .arithmetic = arithmetic, .bytes = bytes };

	return predict(&question, choice) / 1000;
}

static bool has_crossed(unsigned int shift, unsigned int least_shift, size_t bytes)
{
	return shift < CC_SIZE_CLASSES && bytes >> max_size(shift, least_shift);
}

static bool suits_tuning(const struct question *question, const struct cc_algorithm *algorithm)
{
	unsigned int shift = question->machine->tuned.shift[question->arithmetic][CC_PAST_ONE_SHOT];
	bool one_shot = !strcmp(algorithm->name, CC_NAME_ONE_SHOT);

	return shift == CC_UNTUNED || algorithm->path == CC_ZERO_COPY ||
	       one_shot != has_crossed(shift, CC_LEAST_MULTI_STEP_SHIFT, question->bytes);
}

static bool suits(const struct question *question, const struct cc_algorithm *algorithm,
		  bool zero_copy, bool in_place)
{
	if (algorithm->path == CC_ZERO_COPY ? !zero_copy : zero_copy)
		return false;
	if ((in_place && algorithm->out_of_place) ||
	    (question->read_only && algorithm->writes_peers))
		return false;
	if (algorithm->path == CC_FUSED && question->bytes > CC_FUSED_BYTES)
		return false;
	if (question->forced)
		return !strcmp(algorithm->name, question->forced);
	return (algorithm->ordered || !question->need_order) && suits_tuning(question, algorithm);
}

static struct cc_choice choose(const struct question *question, bool zero_copy, bool in_place)
{
	struct cc_choice best = { .algorithm = CC_ALGORITHMS };
	uint64_t best_time = UINT64_MAX;

	for (int id = 0; id < CC_ALGORITHMS; id++) {
		const struct cc_algorithm *algorithm = &cc_algorithms[id];

		if (!suits(question, algorithm, zero_copy, in_place))
			continue;
		/* Every call sends headers to all, so what fits beside them travels for free. */
		if (algorithm->path == CC_FUSED)
			return (struct cc_choice){ id, 1 };
		for (unsigned int nplanes = 1; nplanes <= cc_max_planes(algorithm); nplanes++) {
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
 * afterwards, and staging wins: by two to one if that is an L3 cache of another die. Ranks that
 * share a CPU have lost their caches anyway.
 */
static bool zero_copy_wins(const struct cc_machine *machine, unsigned int row, size_t bytes)
{
	unsigned int shift = machine->tuned.shift[row][CC_TO_ZERO_COPY];

	if (machine->nranks == 1)
		return false;
	if (shift != CC_UNTUNED)
		return has_crossed(shift, CC_LEAST_ZERO_COPY_SHIFT, bytes);
	if (machine->crowded)
		return bytes >= 64 * CC_KIB;
	return bytes >= min_size(machine->l2_bytes / 3, CC_MIB) &&
	       bytes >= min_size(machine->lone_l3_bytes / 4, 8 * CC_MIB);
}

static const struct cc_algorithm *find_named(const char *name)
{
	for (int id = 0; name && id < CC_ALGORITHMS; id++)
		if (!strcmp(name, cc_algorithms[id].name))
			return &cc_algorithms[id];
	return NULL;
}

static struct cc_options find_options(struct question question)
{
	const struct cc_choice none = { .algorithm = CC_ALGORITHMS };
	struct cc_options options = { choose(&question, false, false),
				      { none, none },
				      { none, none } };

	if (!zero_copy_wins(question.machine, question.arithmetic, question.bytes))
		return options;
	for (int in_place = 0; in_place < 2; in_place++) {
		question.read_only = false;
		options.zero_copy[in_place] = choose(&question, true, in_place);
		question.read_only = true;
		options.read_only[in_place] = choose(&question, true, in_place);
	}
	return options;
}

/* From this many ranks, a Reduce is faster if they share the folding than if the root does it. */
#define SHARED_FOLD_RANKS 4

static enum cc_algorithm_id choose_staged(const struct cc_machine *machine, enum cc_pattern pattern,
					  size_t bytes)
{
	if (bytes <= CC_FUSED_BYTES)
		return CC_ONE_SHOT_FUSED;
	if (pattern == CC_PATTERN_REDUCE && machine->nranks >= SHARED_FOLD_RANKS &&
	    !machine->crowded && bytes >= 4 * CC_KIB)
		return CC_TWO_SHOT;
	if (machine->nranks > 2 && cc_serves(&cc_algorithms[CC_ONE_SHOT_SHARED], pattern))
		return CC_ONE_SHOT_SHARED;
	return CC_ONE_SHOT_PUSHED;
}

/* The other patterns have so few plans that rules choose as well as the model would. */
static struct cc_options apply_rules(const struct cc_machine *machine, enum cc_pattern pattern,
				     size_t bytes)
{
	bool many_slices = bytes > min_size(machine->slot_bytes, CC_USUAL_CHUNK);
	struct cc_choice staged = { choose_staged(machine, pattern, bytes),
				    many_slices ? CC_MAX_PLANES : 1 };
	struct cc_choice any = { CC_ALGORITHMS, 1 }, read_only = any;

	if (cc_serves(&cc_algorithms[CC_ONE_SHOT_ZERO_COPY], pattern) &&
	    zero_copy_wins(machine, cc_table_row(pattern, 0), bytes)) {
		any.algorithm = pattern == CC_PATTERN_REDUCE ? CC_TWO_SHOT_ZERO_COPY :
							       CC_ONE_SHOT_ZERO_COPY;
		if (staged.algorithm != CC_TWO_SHOT)
			read_only.algorithm = CC_ONE_SHOT_ZERO_COPY;
	}
	return (struct cc_options){ staged, { any, any }, { read_only, read_only } };
}

void cc_table_fill(struct cc_table *table, const struct cc_machine *machine,
		   const struct cc_workload workloads[CC_ALGORITHMS], const char *forced,
		   bool deterministic)
{
	const struct cc_algorithm *named = find_named(forced);

	for (int arithmetic = 0; arithmetic < CC_ARITHMETICS; arithmetic++) {
		struct question question = { machine, workloads, forced, arithmetic,
					     .need_order = arithmetic != CC_INTEGERS };

		if (!named ||
		    (!named->ordered && !cc_may_force_disorder(arithmetic, deterministic)))
			question.forced = NULL;
		for (int size_class = 0; size_class < CC_SIZE_CLASSES; size_class++) {
			question.bytes = (size_t)1 << size_class;
			table->options[arithmetic][size_class] = find_options(question);
		}
	}
	for (int pattern = CC_PATTERN_ALLREDUCE + 1; pattern < CC_PATTERNS; pattern++)
		for (int size_class = 0; size_class < CC_SIZE_CLASSES; size_class++)
			table->options[cc_table_row(pattern, 0)][size_class] =
				apply_rules(machine, pattern, (size_t)1 << size_class);
}
