// SPDX-License-Identifier: MIT
/* Making communicators from a parent. */
#include <stdlib.h>

#include "api/config.h"
#include "api/entry.h"
#include "api/trace.h"
#include "setup/split.h"
#include "setup/subset.h"

struct split {
	struct cc_split request;
	struct collcomm_comm **part;
	const struct cc_trace *trace;
};

static int trace_part(struct cc_split *request, struct collcomm_comm *part,
		      const struct collcomm_comm *parent)
{
	return cc_comm_inherit_trace(part, parent,
				     container_of(request, struct split, request)->trace);
}

static int run_split(struct cc_comm *core, void *arguments)
{
	struct cc_saved_error earlier = cc_save_error();
	struct split *split = arguments;
	int err;

	err = cc_split(container_of(core, struct collcomm_comm, core), &split->request,
		       split->part);
	if (!err)
		cc_restore_error(&earlier);
	return err;
}

int collcomm_split(struct collcomm_comm *comm, int color, int key, struct collcomm_comm **part,
		   const struct collcomm_config *config)
{
	struct cc_signature signature = { .what = cc_what(CC_SPLIT, 0, 0) };
	struct split split = { { .color = color, .key = key, .adorn = trace_part }, .part = part };
	struct cc_operation *operation;
	int err = cc_check_entry(comm);

	if (part)
		*part = NULL;
	if (err)
		return cc_reject(__func__, err);
	err = part ? cc_config_resolve_part(&split.request.config, config, &comm->config) :
		     cc_error(-EINVAL, "part is NULL");
	if (err)
		return cc_refuse(__func__, err, comm, signature);
	if (!config)
		split.request.config.job.timeout_ms = comm->core.timeout_ms;
	err = cc_operation_make(&operation, comm, CC_OP_PROCEDURE, NULL, sizeof(split));
	if (err)
		return err == -EINVAL ? cc_refuse(__func__, err, comm, signature) :
					cc_reject(__func__, err);
	split.trace = comm->trace;
	operation->procedure = (struct cc_procedure){ signature, run_split };
	*(struct split *)operation->extra = split;
	return cc_conclude(__func__, cc_operation_submit(operation));
}

static int check_members(struct cc_subset *subset, const struct cc_transport *parent,
			 const int *ranks, int nranks)
{
	bool *listed;
	int err = 0;

	if (nranks < 1 || nranks > (int)parent->nranks)
		return cc_error(-EINVAL, "nranks is %d; it must be 1 to the parent's %u", nranks,
				parent->nranks);
	if (!ranks)
		return cc_error(-EINVAL, "ranks is NULL");
	listed = calloc(parent->nranks, sizeof(*listed));
	if (!listed)
		return cc_error(-ENOMEM, "no memory for a communicator");
	for (int i = 0; !err && i < nranks; i++) {
		if (ranks[i] < 0 || ranks[i] >= (int)parent->nranks)
			err = cc_error(-EINVAL, "ranks[%d] is %d; it must be 0 to %u", i, ranks[i],
				       parent->nranks - 1);
		else if (listed[ranks[i]])
			err = cc_error(-EINVAL, "ranks has %d twice", ranks[i]);
		else
			listed[ranks[i]] = true;
		if (ranks[i] == (int)parent->rank)
			subset->rank = i;
	}
	if (!err && !listed[parent->rank])
		err = cc_error(-EINVAL,
			       "ranks leaves out this rank, %u; only members make the call",
			       parent->rank);
	free(listed);
	return err;
}

static int trace_subset(struct collcomm_comm *part, const struct collcomm_comm *parent)
{
	return cc_comm_inherit_trace(part, parent, parent->trace);
}

int collcomm_subset(struct collcomm_comm *comm, const int *ranks, int nranks, uint64_t tag,
		    struct collcomm_comm **part, const struct collcomm_config *config)
{
	struct cc_subset subset = { .members = ranks, nranks, .tag = tag, .adorn = trace_subset };
	struct cc_saved_error earlier = cc_save_error();
	struct collcomm_comm *made = NULL;
	int err = cc_check_may_block() ?: cc_check_working(comm);

	err = err ?: check_members(&subset, &comm->core.transport, ranks, nranks);
	if (!err) {
		subset.refusal =
			part ? cc_config_resolve_part(&subset.config, config, &comm->config) :
			       cc_error(-EINVAL, "part is NULL");
		if (subset.refusal)
			subset.config = comm->config;
		if (!config)
			subset.config.job.timeout_ms = READ_ONCE(comm->core.timeout_ms);
		err = cc_subset(comm, &subset, &made);
	}
	if (part)
		*part = made;
	if (err)
		return cc_report(__func__, err);
	cc_restore_error(&earlier);
	return 0;
}
