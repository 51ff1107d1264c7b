// SPDX-License-Identifier: MIT
/* collcomm plan: what the library would run on given hosts, and why. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "command.h"
#include "plan.h"
#include "plan/wide_check.h"
#include "plan/wide_model.h"

/* Nanoseconds, by algorithm and then planes less one. Set only for those that serve the call. */
struct predictions {
	uint64_t time[CC_WIDE_ALGORITHMS][CC_MAX_PLANES];
};

static struct predictions predict_all(const struct plan_request *request)
{
	struct predictions predictions = {};

	for (int id = 0; id < CC_WIDE_ALGORITHMS; id++) {
		struct cc_wide_workload workload;

		if (!cc_wide_serves(id, request->shape.pattern))
			continue;
		cc_wide_workload_count(&workload, &request->topology, request->medium, id,
				       request->shape.pattern);
		for (unsigned int plane = 0; plane < CC_MAX_PLANES; plane++)
			predictions.time[id][plane] = cc_wide_predict(&workload,
								      request->arithmetic,
								      request->bytes, plane + 1);
	}
	return predictions;
}

static struct cc_choice at_its_best(const struct predictions *predictions, int id)
{
	struct cc_choice best = { id, 1 };

	for (unsigned int plane = 1; plane < CC_MAX_PLANES; plane++)
		if (predictions->time[id][plane] < predictions->time[id][best.nplanes - 1])
			best.nplanes = plane + 1;
	return best;
}

static uint64_t time_of(const struct predictions *predictions, struct cc_choice choice)
{
	return predictions->time[choice.algorithm][choice.nplanes - 1];
}

static bool answers_to(const struct cc_wide_algorithm *algorithm, const char *text)
{
	char label[64];

	snprintf(label, sizeof(label), "%s/%s", algorithm->common.name, algorithm->form ?: "");
	return cc_same_name(text, algorithm->common.name) ||
	       (algorithm->form && cc_same_name(text, label));
}

static struct cc_choice find_candidate(const struct plan_request *request,
				       const struct predictions *predictions)
{
	bool need_order = cc_wide_needs_order(request->shape.pattern, request->arithmetic,
					      request->deterministic);
	struct cc_choice best = { CC_WIDE_ALGORITHMS, 1 };

	for (int id = 0; id < CC_WIDE_ALGORITHMS; id++) {
		struct cc_choice choice = at_its_best(predictions, id);

		if (!cc_wide_serves(id, request->shape.pattern) ||
		    !answers_to(&cc_wide_algorithms[id], request->candidate) ||
		    (need_order && !cc_wide_algorithms[id].common.ordered))
			continue;
		if (best.algorithm == CC_WIDE_ALGORITHMS ||
		    time_of(predictions, choice) < time_of(predictions, best))
			best = choice;
	}
	if (best.algorithm == CC_WIDE_ALGORITHMS)
		usage_error("%s has no %salgorithm '%s'", request->collective,
			    need_order ? "ordered " : "", request->candidate);
	return best;
}

static struct cc_choice choose(const struct plan_request *request,
			       const struct predictions *predictions)
{
	struct cc_wide_table table;

	if (request->candidate)
		return find_candidate(request, predictions);
	cc_wide_table_fill(&table, &request->topology, request->medium, request->forced,
			   request->deterministic);
	return cc_wide_find(&table, request->shape.pattern, request->arithmetic, request->bytes);
}

static void print_heading(const struct plan_request *request)
{
	static const char *const where[] = { "of one host", "over tcp", "over verbs" };
	const struct cc_topology *topology = &request->topology;

	printf("%s of %zu bytes of %s%s: %u rank%s %s %u %s%s %s\n", request->collective,
	       request->bytes, request->type, request->deterministic ? ", deterministic" : "",
	       topology->nranks, topology->nranks > 1 ? "s" : "", topology->networked ? "on" : "in",
	       topology->ngroups, topology->networked ? "host" : "group",
	       topology->ngroups > 1 ? "s" : "", where[request->medium]);
}

static void print_candidates(const struct plan_request *request,
			     const struct predictions *predictions, struct cc_choice chosen)
{
	plan_print_model_heading();
	for (int id = 0; id < CC_WIDE_ALGORITHMS; id++) {
		const struct cc_wide_algorithm *algorithm = &cc_wide_algorithms[id];
		struct cc_choice choice = id == chosen.algorithm ? chosen :
								   at_its_best(predictions, id);

		if (cc_wide_serves(id, request->shape.pattern))
			plan_print_prediction(algorithm->common.name, algorithm->form,
					      algorithm->common.ordered, choice.nplanes,
					      time_of(predictions, choice), id == chosen.algorithm);
	}
	if (request->medium == CC_MEDIUM_MEMORY && request->shape.pattern == CC_PATTERN_ALLREDUCE) {
		struct cc_slot_workloads slots;

		cc_slot_workloads_count(&slots, &request->topology);
		plan_print_prediction("shared slots", NULL, true, 1,
				      cc_slots_predict(&slots, request->arithmetic, request->bytes),
				      false);
	}
}

static int report_wide(const struct plan_request *request, struct cc_choice choice)
{
	struct cc_wide_plan plan;
	int err = cc_wide_reserve(&plan, &request->topology, request->rank);

	if (err)
		return err;
	cc_wide_build(&plan, choice.algorithm, request->shape);
	plan_print_choice(request, plan.algorithm->common.name, plan.algorithm->form,
			  choice.nplanes);
	plan_print_traffic(request, &plan, choice.nplanes);
	plan_print_steps(request, &plan);
	cc_wide_free(&plan);
	err = cc_wide_check_algorithm(&request->topology, choice.algorithm, request->shape);
	return plan_print_verdict(request, err);
}

static int report(const struct plan_request *request)
{
	struct predictions predictions = predict_all(request);
	struct cc_choice choice = choose(request, &predictions);
	int err;

	print_heading(request);
	if (choice.algorithm == CC_WIDE_ALGORITHMS)
		return plan_report_slots(request);
	err = report_wide(request, choice);
	print_candidates(request, &predictions, choice);
	return err;
}

int plan_command(int argc, char **argv)
{
	struct plan_request request;
	int err = plan_parse(&request, argc, argv) ?: report(&request);

	cc_topology_free(&request.topology);
	if (err == -EPROTO)
		complain("the check failed: %s", cc_error_text());
	else if (err)
		complain("%s", strerror(-err));
	return !!err;
}
