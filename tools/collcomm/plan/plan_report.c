// SPDX-License-Identifier: MIT
/* The lines that the reports on both kinds of plan have. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "plan.h"

static int print_label(const char *name, const char *form)
{
	return printf("%s%s%s", name, form ? "/" : "", form ?: "");
}

void plan_print_choice(const struct plan_request *request, const char *name, const char *form,
		       unsigned int nplanes)
{
	printf("Plan: ");
	print_label(name, form);
	printf(", on %u plane%s\n", nplanes, nplanes > 1 ? "s" : "");
	if (request->forced && strcmp(request->forced, name) != 0)
		printf("%s is ignored, since this call must fold in rank order.\n",
		       request->forced);
}

void plan_print_omitted(unsigned int nlines)
{
	if (nlines > PLAN_BRIEF_LINES)
		printf("  and %u more lines, which --full prints\n", nlines - PLAN_BRIEF_LINES);
}

void plan_print_model_heading(void)
{
	printf("\nPredicted times. These are a model's figures, not measurements.\n");
	printf("  %-28s %-8s %6s %16s\n", "candidate", "ordered", "planes", "model (us)");
}

void plan_print_prediction(const char *name, const char *form, bool ordered, unsigned int nplanes,
			   uint64_t nanoseconds, bool chosen)
{
	int width;

	printf("%c ", chosen ? '*' : ' ');
	width = print_label(name, form);
	printf("%*s %-8s %6u %16.2f\n", 28 - width, "", ordered ? "yes" : "no", nplanes,
	       (double)nanoseconds / 1000);
}

int plan_print_verdict(const struct plan_request *request, int err)
{
	if (!err)
		printf("\nCheck: passed, for all %u ranks\n", request->topology.nranks);
	else if (err == -E2BIG)
		printf("\nCheck: not done: %s\n", cc_error_text());
	return err == -E2BIG ? 0 : err;
}
