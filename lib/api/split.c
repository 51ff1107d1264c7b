// SPDX-License-Identifier: MIT
/* Each part meets as any communicator does, with the parent as the allgather that it is given. */
#include "api/entry.h"
#include "channel/tcp/net.h"

struct split {
	struct cc_config config;
	struct collcomm_comm **part;
	int color;
	int key;
	struct cc_comm *parent;
	const struct cc_trace *trace;
	uint8_t members[CC_MAX_RANKS]; /* the parent's rank for each of the part's */
};

struct wish {
	int32_t color;
	int32_t key;
};

/* Parts need different numbers of rounds, so all go on until none is meeting any more. */
struct frame {
	char data[CC_EXCHANGE_BYTES];
	uint64_t meeting;
};

static int exchange(const void *mine, void *all, size_t size, void *arg)
{
	struct frame own = { .meeting = true }, frames[CC_MAX_RANKS];
	struct split *split = arg;
	int err;

	memcpy(own.data, mine, size);
	err = cc_gather(split->parent, CC_SPLIT, &own, frames, sizeof(own));
	for (int rank = 0; !err && rank < split->config.job.terms.nranks; rank++)
		memcpy((char *)all + rank * size, frames[split->members[rank]].data, size);
	return err;
}

/* Its last round also tells of any failure. */
static int await_other_parts(struct cc_comm *core)
{
	struct frame own = {}, frames[CC_MAX_RANKS];
	bool any = true;
	int err = 0;

	while (!err && any) {
		err = cc_gather(core, CC_SPLIT, &own, frames, sizeof(own));
		any = false;
		for (unsigned int rank = 0; !err && rank < core->transport.nranks; rank++)
			any |= frames[rank].meeting;
	}
	return err;
}

static void find_members(struct split *split, const struct wish *wishes)
{
	const struct cc_transport *parent = &split->parent->transport;
	struct cc_job *job = &split->config.job;

	job->terms.nranks = 0;
	for (unsigned int rank = 0; rank < parent->nranks; rank++) {
		int place = job->terms.nranks;

		if (wishes[rank].color != split->color)
			continue;
		for (; place && wishes[split->members[place - 1]].key > wishes[rank].key; place--)
			split->members[place] = split->members[place - 1];
		split->members[place] = rank;
		job->terms.nranks++;
	}
	for (job->rank = 0; split->members[job->rank] != parent->rank;)
		job->rank++;
	job->exchange = exchange;
	job->exchange_arg = split;
	job->exchange_explains = true;
	job->exchange_kind = parent->net ? CC_EXCHANGE_IN_PARENT : CC_EXCHANGE_PRIVATE;
	if (!parent->net)
		return;
	job->parent_keys = parent->net->network->keys;
	job->parent_ranks = split->members;
	job->met_at = parent->net->network->working;
}

static int run_split(struct cc_comm *core, void *arguments)
{
	struct collcomm_comm *parent = container_of(core, struct collcomm_comm, core);
	struct cc_saved_error earlier = cc_save_error();
	struct split *split = arguments;
	struct wish wish = { split->color, split->key }, wishes[CC_MAX_RANKS];
	struct collcomm_comm *part = NULL;
	int err = cc_gather(core, CC_SPLIT, &wish, wishes, sizeof(wish));

	split->parent = core;
	if (!err && split->color >= 0) {
		find_members(split, wishes);
		err = cc_comm_join(&part, &split->config, 0);
		err = err ?: cc_comm_inherit_trace(part, parent, split->trace);
		if (err)
			err = cc_check_any_failure(core) ?:
				      cc_fail_here(core, cc_error_for_peers(err));
	}
	err = err ?: await_other_parts(core);
	if (err) {
		cc_comm_free(part);
		return err;
	}
	/* The ranks of the other parts are still on the same CPUs. */
	if (part && part->core.patience < core->patience)
		part->core.patience = core->patience;
	cc_restore_error(&earlier);
	*split->part = part;
	return 0;
}

int collcomm_split(struct collcomm_comm *comm, int color, int key, struct collcomm_comm **part,
		   const struct collcomm_config *config)
{
	struct cc_signature signature = { .what = cc_what(CC_SPLIT, 0, 0) };
	struct split split = { .part = part, .color = color, .key = key };
	struct cc_operation *operation;
	int err = cc_check_entry(comm);

	if (part)
		*part = NULL;
	if (err)
		return cc_reject(__func__, err);
	err = part ? cc_config_resolve_part(&split.config, config, &comm->config) :
		     cc_error(-EINVAL, "part is NULL");
	if (err)
		return cc_refuse(__func__, err, comm, signature);
	if (!config)
		split.config.job.timeout_ms = comm->core.timeout_ms;
	err = cc_operation_make(&operation, comm, CC_OP_PROCEDURE, NULL, sizeof(split));
	if (err)
		return err == -EINVAL ? cc_refuse(__func__, err, comm, signature) :
					cc_reject(__func__, err);
	split.trace = comm->trace;
	operation->procedure = (struct cc_procedure){ signature, run_split };
	*(struct split *)operation->extra = split;
	return cc_conclude(__func__, cc_operation_submit(operation));
}
