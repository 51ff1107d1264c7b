// SPDX-License-Identifier: MIT
/* An allgather deals the ranks to their parts. A barrier then tells all of any failure. */
#include <errno.h>
#include <stdlib.h>

#include "bootstrap/params.h"
#include "collective/collective.h"
#include "setup/part.h"
#include "setup/split.h"

struct wish {
	int32_t color;
	int32_t key;
	struct cc_job_params params;
};

static int compare_members(const void *a, const void *b, void *arg)
{
	int first = *(const int *)a, second = *(const int *)b;
	const struct wish *wishes = arg;

	if (wishes[first].key != wishes[second].key)
		return wishes[first].key < wishes[second].key ? -1 : 1;
	return first - second;
}

static int find_members(struct cc_making *making, struct wish *wishes, int *members)
{
	const struct cc_transport *parent = &making->parent->core.transport;
	struct cc_job *job = &making->config->job;
	int err = 0;

	job->rank = parent->rank;
	for (unsigned int rank = 0; !err && rank < parent->nranks; rank++) {
		if (wishes[rank].color != wishes[parent->rank].color)
			continue;
		members[making->nranks++] = rank;
		err = cc_check_params(job, rank, &wishes[rank].params);
	}
	qsort_r(members, making->nranks, sizeof(*members), compare_members, wishes);
	making->members = members;
	while (!err && members[making->rank] != (int)parent->rank)
		making->rank++;
	return err;
}

static int fail_parent(struct cc_comm *parent, int err)
{
	return cc_check_any_failure(parent) ?: cc_fail_here(parent, cc_error_for_peers(err));
}

static int make_part(struct cc_making *making, struct cc_split *split, struct wish *wishes,
		     int *members)
{
	struct cc_comm *parent = &making->parent->core;
	struct wish wish = { split->color, split->key, split->config.job.params };
	int err = cc_gather(parent, CC_SPLIT, &wish, wishes, sizeof(wish));

	if (!err && split->color >= 0) {
		making->wish.id =
			cc_derive_id(cc_derive_id(parent->id, cc_call_count(parent)), split->color);
		err = find_members(making, wishes, members) ?: cc_part_enter(making);
		err = err ?: split->adorn(split, making->part, making->parent);
		err = err ? fail_parent(parent, err) : 0;
	}
	err = err ?: cc_gather(parent, CC_SPLIT, NULL, NULL, 0);
	if (err || !making->part)
		return err;
	err = cc_part_tune(making);
	return err ? fail_parent(parent, err) : 0;
}

int cc_split(struct collcomm_comm *parent, struct cc_split *split, struct collcomm_comm **part)
{
	struct cc_making making = { parent, &split->config,
				    .timeout_ms = parent->core.setup_timeout_ms };
	size_t nranks = parent->core.transport.nranks;
	struct wish *wishes = malloc(nranks * (sizeof(*wishes) + sizeof(int)));
	int err;

	if (!wishes)
		return cc_fail_here(&parent->core, cc_error(-ENOMEM, "no memory for a split"));
	/* It is not known yet, and cannot differ. */
	split->config.job.params.nranks = 0;
	err = make_part(&making, split, wishes, (int *)(wishes + nranks));
	*part = cc_part_finish(&making, err);
	free(wishes);
	return err;
}
