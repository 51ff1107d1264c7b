// SPDX-License-Identifier: MIT
/* The report on a plan for one host's slots: for ordinary buffers, and a core for each rank. */
#include <errno.h>
#include <stdio.h>

#include "plan.h"
#include "plan/check.h"
#include "channel/layout.h"

struct model {
	struct cc_machine machine;
	struct cc_workload workloads[CC_ALGORITHMS];
	struct cc_table table;
};

static int make_model(struct model *model, const struct plan_request *request)
{
	struct cc_transport sized = { .nranks = request->topology.nranks };

	cc_lay_out(&sized, NULL);
	model->machine =
		(struct cc_machine){ .nranks = sized.nranks, .slot_bytes = sized.slot_bytes };
	for (int id = 0; id < CC_ALGORITHMS; id++)
		if (cc_workload_count(&model->workloads[id], &cc_algorithms[id], sized.nranks))
			return -ENOMEM;
	cc_table_fill(&model->table, &model->machine, model->workloads, request->forced,
		      request->deterministic);
	return 0;
}

static const char *form_of(enum cc_algorithm_id id)
{
	if (id == CC_ONE_SHOT_SHARED)
		return "shared";
	return id == CC_TWO_SHOT_SWAPPING ? "swapping" : cc_path_name(cc_algorithms[id].path);
}

static void print_places(const struct cc_place *places, unsigned int count, bool full)
{
	static const char *const spaces[] = { "rank", "input", "output", "slot", "header" };
	unsigned int shown = full ? count : min_size(count, 4);

	for (const struct cc_place *place = places; place < places + shown; place++) {
		printf("%s%s", place > places ? ", " : "", spaces[place->space]);
		if (place->space == CC_PEER)
			printf(" %d", place->rank);
		else
			printf("[%d] of %d", place->index, place->rank);
	}
	if (shown < count)
		printf(" and %u more", count - shown);
}

static void print_tasks(const struct cc_plan *plan, bool full)
{
	static const char *const kinds[] = { "Notify Record", "Notify Wait", "Memcpy",
					     "Reduce_Inline" };

	printf("\nTasks of rank %u, for each slice:\n", plan->rank);
	for (unsigned int i = 0; i < plan->ntasks && (full || i < PLAN_BRIEF_LINES); i++) {
		const struct cc_task *task = &plan->tasks[i];

		printf("%5u  %-15s", i + 1, kinds[task->kind]);
		if (task->ndst && plan->nchunks > 1)
			printf("chunk %d: ", task->chunk);
		print_places(plan->places + task->first, task->nsrc, full);
		printf("%s", task->ndst ? " into " : "");
		print_places(plan->places + task->first + task->nsrc, task->ndst, full);
		printf("\n");
	}
	if (!full)
		plan_print_omitted(plan->ntasks);
}

static void print_candidates(const struct model *model, const struct plan_request *request,
			     struct cc_choice chosen)
{
	plan_print_model_heading();
	for (int id = 0; id < CC_ALGORITHMS; id++) {
		const struct cc_algorithm *algorithm = &cc_algorithms[id];

		if (algorithm->path != CC_STAGED && id != chosen.algorithm)
			continue;
		for (unsigned int nplanes = 1; nplanes <= cc_max_planes(algorithm); nplanes++)
			plan_print_prediction(algorithm->name, form_of(id), algorithm->ordered,
					      nplanes,
					      cc_predict(&model->machine, model->workloads,
							 (struct cc_choice){ id, nplanes },
							 request->arithmetic, request->bytes),
					      id == chosen.algorithm && nplanes == chosen.nplanes);
	}
}

static int build(struct cc_plan *plan, const struct plan_request *request,
		 const struct cc_algorithm *algorithm, unsigned int rank)
{
	int err;

	if (request->shape.pattern == CC_PATTERN_ALLREDUCE)
		return cc_plan_build(plan, algorithm, rank, request->topology.nranks);
	err = cc_plan_reserve(plan, rank, request->topology.nranks);
	if (!err)
		cc_plan_rebuild(plan, algorithm, request->shape);
	return err;
}

static int print_and_check(const struct plan_request *request, struct cc_choice choice)
{
	static struct cc_plan plans[CC_MAX_RANKS];
	unsigned int nranks = request->topology.nranks;
	const struct cc_check_call calls[] = {
		{ plans, choice.nplanes, 1, false },
		{ plans, choice.nplanes, 1, request->shape.pattern != CC_PATTERN_ALLTOALL },
	};
	int err = 0;

	for (unsigned int rank = 0; !err && rank < nranks; rank++)
		err = build(&plans[rank], request, &cc_algorithms[choice.algorithm], rank);
	if (!err) {
		print_tasks(&plans[request->rank], request->full);
		err = plan_print_verdict(request, cc_check(calls, ARRAY_SIZE(calls), nranks));
	}
	for (unsigned int rank = 0; rank < nranks; rank++)
		cc_plan_free(&plans[rank]);
	return err;
}

int plan_report_slots(const struct plan_request *request)
{
	unsigned int row = cc_table_row(request->shape.pattern, request->arithmetic);
	struct cc_choice choice;
	struct model model;
	int err = make_model(&model, request);

	if (err)
		return err;
	choice = cc_table_find(&model.table, row, request->bytes)->staged;
	plan_print_choice(request, cc_algorithms[choice.algorithm].name, form_of(choice.algorithm),
			  choice.nplanes);
	printf("It runs in shared slots. This is for ordinary buffers, and a core for each rank.\n");
	err = print_and_check(request, choice);
	if (request->shape.pattern == CC_PATTERN_ALLREDUCE)
		print_candidates(&model, request, choice);
	else
		printf("\nOn one host rules choose this collective's plan; the model has no time for it.\n");
	return err;
}
