// SPDX-License-Identifier: MIT
/*
 * The model prices the tasks of a few ranks' plans, and takes the dearest. Each group has one link,
 * which its ranks share, to a network with no other limit.
 */
#include "plan/wide_model.h"

/* In picoseconds. Those of sockets are fitted to a bridge between namespaces on Zen 4. */
struct price {
	uint32_t latency; /* of a step that receives, beyond the handling of its messages */
	uint32_t message; /* at each end */
	uint32_t byte; /* at each end */
	uint32_t wire; /* for a byte, each way */
};

enum {
	STREAMS_WITHIN = CC_MEDIUM_RDMA + 1,
	SLOTS_WITHIN,
	SLOTS_ACROSS,
	PRICES
};

static const struct price prices[PRICES] = {
	[CC_MEDIUM_MEMORY] = { 600000, 250000, 90, 25 },
	[CC_MEDIUM_SOCKETS] = { 3000000, 4000000, 250, 80 },
	[CC_MEDIUM_RDMA] = { 1500000, 250000, 60, 80 },
	[STREAMS_WITHIN] = { 400000, 150000, 60, 0 },
	[SLOTS_WITHIN] = { 150000, 15000, 30, 0 },
	[SLOTS_ACROSS] = { 300000, 30000, 45, 25 },
};

#define TASK_PS 15000
/* For each byte that a fold or a copy loads or stores. */
static const uint8_t operand_ps[CC_ARITHMETICS] = { 20, 20, 25, 35 };

struct cc_wide_tally {
	const struct price *within;
	const struct price *across;
	struct cc_wide_cost cost;
	struct cc_rate wire[2]; /* by CC_WIDE_SEND and CC_WIDE_RECEIVE */
	struct cc_wide_task last; /* which the next may share a message with */
	uint32_t step_latency[2]; /* by whether there is data */
	bool met[CC_WIDE_MAX_RANKS];
};

void cc_wide_tally_step(struct cc_wide_tally *tally)
{
	uint32_t *latency = tally->step_latency;

	tally->cost.waiting_ps += latency[true];
	if (latency[false] > latency[true])
		tally->cost.opening_ps += latency[false] - latency[true];
	latency[false] = 0;
	latency[true] = 0;
	tally->last.ends_step = true;
}

static void tally_transfer(struct cc_wide_tally *tally, const struct cc_wide_task *task,
			   bool across)
{
	const struct price *price = across ? tally->across : tally->within;
	const struct cc_wide_task *last = &tally->last;
	struct cc_wide_cost *cost = &tally->cost;
	uint32_t *latency = &tally->step_latency[task->nchunks > 0];

	if (!task->nchunks)
		cost->opening_ps += price->message;
	else if (last->ends_step || last->kind != task->kind || last->peer != task->peer)
		cost->handling_ps += price->message;
	if (task->kind == CC_WIDE_RECEIVE)
		*latency = max_size(*latency, price->latency);
	(across ? &cost->across : &cost->within)->ps[task->raw] +=
		(uint64_t)task->nchunks * price->byte;
	tally->wire[task->kind].ps[task->raw] += (uint64_t)task->nchunks * price->wire;
	cost->far_peers += across && !tally->met[task->peer];
	tally->met[task->peer] = true;
	tally->last = *task;
}

void cc_wide_tally_task(const struct cc_wide_plan *plan, const struct cc_wide_task *task)
{
	const uint16_t *group = plan->topology->group;
	struct cc_wide_cost *cost = &plan->tally->cost;

	if (task->nchunks)
		cost->handling_ps += TASK_PS;
	if (task->nsrc)
		cost->operands += (uint64_t)(task->nsrc + 1) * task->nchunks;
	else
		tally_transfer(plan->tally, task, group[task->peer] != group[plan->rank]);
}

static void raise_rate(struct cc_rate *rate, struct cc_rate to)
{
	if (to.ps[false] + to.ps[true] > rate->ps[false] + rate->ps[true])
		*rate = to;
}

static uint64_t copying_ps(const struct cc_wide_cost *cost)
{
	return cost->within.ps[false] + cost->within.ps[true] + cost->across.ps[false] +
	       cost->across.ps[true];
}

static void raise_cost(struct cc_wide_cost *cost, const struct cc_wide_cost *to)
{
	cost->opening_ps = max_size(cost->opening_ps, to->opening_ps);
	cost->waiting_ps = max_size(cost->waiting_ps, to->waiting_ps);
	cost->handling_ps = max_size(cost->handling_ps, to->handling_ps);
	cost->operands = max_size(cost->operands, to->operands);
	cost->far_peers = max_size(cost->far_peers, to->far_peers);
	if (copying_ps(to) > copying_ps(cost)) {
		cost->within = to->within;
		cost->across = to->across;
	}
}

struct survey {
	const struct cc_topology *topology;
	const struct price *within;
	const struct price *across;
	struct cc_wide_workload *workload;
	enum cc_wide_algorithm_id id;
	enum cc_pattern pattern;
};

/* Adds to @wire what @weight ranks like @rank put on their link, and take from it. */
static void sample_rank(const struct survey *survey, unsigned int rank, unsigned int weight,
			struct cc_rate wire[2])
{
	struct cc_wide_tally tally = { survey->within, survey->across, .last.ends_step = true };
	struct cc_wide_plan plan = { .topology = survey->topology, .rank = rank, .tally = &tally };

	cc_wide_build(&plan, survey->id, (struct cc_shape){ survey->pattern, 0 });
	raise_cost(&survey->workload->cost, &tally.cost);
	for (int kind = CC_WIDE_SEND; kind <= CC_WIDE_RECEIVE; kind++)
		for (int raw = 0; raw < 2; raw++)
			wire[kind].ps[raw] += weight * tally.wire[kind].ps[raw];
	plan.tally = NULL;
	survey->workload->outline = plan;
}

/* Plans give special parts to a group's first and last ranks. The middle one stands for others. */
static void sample_group(const struct survey *survey, unsigned int group)
{
	const uint16_t *members = survey->topology->members + survey->topology->first[group];
	unsigned int size = cc_group_size(survey->topology, group);
	struct cc_rate wire[2] = {};

	sample_rank(survey, members[0], 1, wire);
	if (size > 1)
		sample_rank(survey, members[size - 1], 1, wire);
	if (size > 2)
		sample_rank(survey, members[size / 2], size - 2, wire);
	raise_rate(&survey->workload->cost.wire, wire[CC_WIDE_SEND]);
	raise_rate(&survey->workload->cost.wire, wire[CC_WIDE_RECEIVE]);
}

static void run_survey(struct survey survey)
{
	unsigned int largest = cc_largest_group(survey.topology);
	unsigned int smallest = cc_smallest_group(survey.topology);

	*survey.workload = (struct cc_wide_workload){};
	sample_group(&survey, 0);
	if (largest)
		sample_group(&survey, largest);
	if (smallest)
		sample_group(&survey, smallest);
}

void cc_wide_workload_count(struct cc_wide_workload *workload, const struct cc_topology *topology,
			    enum cc_medium medium, enum cc_wide_algorithm_id id,
			    enum cc_pattern pattern)
{
	struct survey survey = { topology, &prices[STREAMS_WITHIN], &prices[medium], workload, id,
				 pattern };

	run_survey(survey);
}

static uint64_t apply(struct cc_rate rate, uint64_t chunk, enum cc_arithmetic arithmetic)
{
	return rate.ps[false] * chunk +
	       rate.ps[true] * chunk / (arithmetic == CC_QUANTIZED ? 2 : 1);
}

uint64_t cc_wide_predict(const struct cc_wide_workload *workload, enum cc_arithmetic arithmetic,
			 size_t bytes, unsigned int nplanes)
{
	const struct cc_wide_plan *plan = &workload->outline;
	const struct cc_wide_cost *cost = &workload->cost;
	uint64_t nslices = cc_wide_slice(plan, bytes, 0, nplanes).rounds * nplanes;
	uint64_t chunk = div_round_up(bytes, nslices * plan->nchunks);
	uint64_t across = apply(cost->across, chunk, arithmetic);
	uint64_t wire = apply(cost->wire, chunk, arithmetic);
	uint64_t local = cost->handling_ps + apply(cost->within, chunk, arithmetic) +
			 cost->operands * chunk * operand_ps[arithmetic];
	uint64_t alone = cost->waiting_ps + local + max_size(across, wire);
	/* One plane's copies fill the time that the other waits for the link. */
	uint64_t overlapped = max_size(max_size(local + across, wire), alone / nplanes);

	/* The first slice must get all the way along a tree, and the others follow close behind. */
	return (cost->opening_ps + alone) / 1000 * (plan->relays ?: 1) +
	       overlapped / 1000 * (nslices - 1);
}

void cc_slot_workloads_count(struct cc_slot_workloads *workloads,
			     const struct cc_topology *topology)
{
	struct survey survey = { topology, &prices[SLOTS_WITHIN], &prices[SLOTS_ACROSS],
				 .pattern = CC_PATTERN_ALLREDUCE };

	survey.workload = &workloads->one_shot;
	survey.id = CC_WIDE_DIRECT;
	run_survey(survey);
	survey.workload = &workloads->two_shot;
	survey.id = CC_WIDE_TWO_SHOT;
	run_survey(survey);
}

uint64_t cc_slots_predict(const struct cc_slot_workloads *workloads, enum cc_arithmetic arithmetic,
			  size_t bytes)
{
	uint64_t best = cc_wide_predict(&workloads->one_shot, arithmetic, bytes, 1);

	for (unsigned int nplanes = 1; nplanes <= CC_MAX_PLANES; nplanes++)
		best = min_size(best,
				cc_wide_predict(&workloads->two_shot, arithmetic, bytes, nplanes));
	return best;
}
