// SPDX-License-Identifier: MIT
/*
 * A message passes only while both of its ranks are in its step, which is the least that streams
 * promise. Each has one sender and one receiver, so all schedules move the same data, and one run
 * covers them.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/wide_check.h"
#include "plan/wide_check_data.h"

struct rank {
	struct cc_wide_data data;
	unsigned int step_start; /* tasks */
	unsigned int step_end;
	unsigned int unmatched; /* messages of its step */
	/* Sets of the ranks known to have begun: before its step, and from that step's messages. */
	uint64_t *known;
	uint64_t *learnt;
};

/* Whichever end of a message came first. */
struct posting {
	uint32_t task : 30;
	uint32_t waiting : 1;
	uint32_t kind : 1;
};

struct checker {
	unsigned int nranks;
	size_t nwords; /* in a set of ranks */
	struct rank *ranks;
	uint64_t *sets;
	struct posting *postings; /* by sender, and then by receiver */
	uint16_t *ready; /* those that can begin a step */
	unsigned int nready;
};

static int blame(const struct cc_wide_plan *plan, const struct cc_wide_task *task, int err)
{
	if (!err)
		return 0;
	return cc_error(err, "rank %u, task %td: %s", plan->rank, task - plan->tasks,
			cc_error_text());
}

static bool is_transfer(const struct cc_wide_task *task)
{
	return task->kind == CC_WIDE_SEND || task->kind == CC_WIDE_RECEIVE;
}

static int check_form(const struct cc_wide_plan *plan, const struct cc_wide_task *task)
{
	unsigned int nranks = plan->topology->nranks;
	unsigned int most_sources = task->kind == CC_WIDE_FOLD ? nranks : 1;

	if (task->kind > CC_WIDE_FOLD || !cc_fits(task->chunk, task->nchunks, plan->nchunks) ||
	    !cc_fits(task->first, task->nsrc + !!task->nchunks, plan->nplaces))
		return cc_error(-EPROTO, "its kind, chunks or places do not exist");
	if (task == plan->tasks + plan->ntasks - 1 && !task->ends_step)
		return cc_error(-EPROTO, "the last step has no end");
	if (is_transfer(task)) {
		if (task->peer >= nranks || task->peer == plan->rank || task->nsrc)
			return cc_error(-EPROTO, "it has no such peer, or has sources");
		return 0;
	}
	if (!task->ends_step || (task > plan->tasks && !task[-1].ends_step))
		return cc_error(-EPROTO, "it is not alone in its step");
	if (!task->nchunks || !task->nsrc || task->nsrc > most_sources)
		return cc_error(-EPROTO, "it has no chunks, or the wrong number of sources");
	return 0;
}

static int check_forms(const struct cc_wide_plan *plans)
{
	for (unsigned int rank = 0; rank < plans->topology->nranks; rank++) {
		const struct cc_wide_plan *plan = &plans[rank];

		if (plan->nchunks != plans->nchunks ||
		    plan->scratch_chunks != plans->scratch_chunks ||
		    !plan->relays != !plans->relays)
			return cc_error(-EPROTO, "ranks 0 and %u would slice differently", rank);
		for (unsigned int i = 0; i < plan->ntasks; i++)
			if (check_form(plan, &plan->tasks[i]))
				return blame(plan, &plan->tasks[i], -EPROTO);
	}
	return 0;
}

static bool ends_message(const struct cc_wide_task *task)
{
	return task->ends_step || task[1].kind != task->kind || task[1].peer != task->peer;
}

static void count_match(struct checker *checker, struct rank *rank)
{
	if (!--rank->unmatched)
		checker->ready[checker->nready++] = rank - checker->ranks;
}

static int deliver(struct checker *checker, struct rank *from, const struct cc_wide_task *send,
		   struct rank *to, const struct cc_wide_task *receive)
{
	for (;; send++, receive++) {
		if (send->chunk != receive->chunk || send->nchunks != receive->nchunks ||
		    send->raw != receive->raw || ends_message(send) != ends_message(receive))
			return blame(to->data.plan, receive,
				     cc_error(-EPROTO, "it differs in size from what rank %d sends",
					      receive->peer));
		if (cc_wide_data_move(&from->data, send, &to->data, receive))
			return blame(from->data.plan, send, -EPROTO);
		if (ends_message(send))
			break;
	}
	for (size_t i = 0; i < checker->nwords; i++)
		to->learnt[i] |= from->known[i];
	count_match(checker, from);
	count_match(checker, to);
	return 0;
}

static struct posting *find_posting(const struct checker *checker, const struct cc_wide_plan *plan,
				    const struct cc_wide_task *task)
{
	if (task->kind == CC_WIDE_SEND)
		return &checker->postings[(size_t)plan->rank * checker->nranks + task->peer];
	return &checker->postings[(size_t)task->peer * checker->nranks + plan->rank];
}

/* @task is the first of a message. */
static int post(struct checker *checker, struct rank *rank, const struct cc_wide_task *task)
{
	const struct cc_wide_plan *plan = rank->data.plan;
	struct posting *posting = find_posting(checker, plan, task);
	struct rank *peer = &checker->ranks[task->peer];
	const struct cc_wide_task *match;

	rank->unmatched++;
	if (!posting->waiting) {
		*posting = (struct posting){ task - plan->tasks, true, task->kind };
		return 0;
	}
	posting->waiting = false;
	match = &peer->data.plan->tasks[posting->task];
	if (task->kind == CC_WIDE_SEND)
		return deliver(checker, rank, task, peer, match);
	return deliver(checker, peer, match, rank, task);
}

static int claim_step(struct rank *rank)
{
	const struct cc_wide_plan *plan = rank->data.plan;
	uint64_t addressed[2][CC_WIDE_MAX_RANKS / 64] = {};

	for (unsigned int i = rank->step_start; i < rank->step_end; i++) {
		const struct cc_wide_task *task = &plan->tasks[i];
		uint64_t *word = &addressed[task->kind][task->peer / 64];

		if (*word >> task->peer % 64 & 1)
			return blame(plan, task, cc_error(-EPROTO, "its message is in two parts"));
		*word |= (uint64_t)ends_message(task) << task->peer % 64;
		if (cc_wide_data_claim(&rank->data, task))
			return blame(plan, task, -EPROTO);
	}
	return 0;
}

static int run_step(struct checker *checker, struct rank *rank)
{
	const struct cc_wide_task *tasks = rank->data.plan->tasks;
	const struct cc_wide_task *first = &tasks[rank->step_start];
	int err;

	if (!is_transfer(first))
		return blame(rank->data.plan, first, cc_wide_data_compute(&rank->data, first));
	err = claim_step(rank);
	for (const struct cc_wide_task *task = first; !err && task < tasks + rank->step_end; task++)
		if (task == first || ends_message(task - 1))
			err = post(checker, rank, task);
	return err;
}

static int advance(struct checker *checker, struct rank *rank)
{
	const struct cc_wide_plan *plan = rank->data.plan;
	int err;

	memcpy(rank->known, rank->learnt, checker->nwords * sizeof(*rank->known));
	rank->step_start = rank->step_end;
	if (rank->step_start == plan->ntasks)
		return 0;
	while (!plan->tasks[rank->step_end++].ends_step)
		;
	rank->data.step++;
	/* The step cannot end before all of it has begun. */
	rank->unmatched = 1;
	err = run_step(checker, rank);
	count_match(checker, rank);
	return err;
}

static int explain_deadlock(const struct checker *checker, const struct rank *rank)
{
	const struct cc_wide_plan *plan = rank->data.plan;
	const struct cc_wide_task *task = &plan->tasks[rank->step_start];

	while (!task->ends_step && !(find_posting(checker, plan, task)->waiting &&
				     find_posting(checker, plan, task)->kind == task->kind))
		task++;
	return blame(plan, task, cc_error(-EPROTO, "deadlock, waiting for rank %d", task->peer));
}

static int verify(const struct checker *checker, unsigned int number)
{
	const struct rank *rank = &checker->ranks[number];

	if (cc_wide_data_verify(&rank->data, &checker->ranks->data))
		return cc_error(-EPROTO, "rank %u: %s", number, cc_error_text());
	for (unsigned int other = 0; other < checker->nranks; other++)
		if (!(rank->known[other / 64] >> other % 64 & 1))
			return cc_error(-EPROTO, "rank %u can finish before rank %u has begun",
					number, other);
	return 0;
}

static int run(struct checker *checker)
{
	int err = 0;

	while (!err && checker->nready)
		err = advance(checker, &checker->ranks[checker->ready[--checker->nready]]);
	for (unsigned int i = 0; !err && i < checker->nranks; i++)
		if (checker->ranks[i].unmatched)
			err = explain_deadlock(checker, &checker->ranks[i]);
	for (unsigned int i = 0; !err && i < checker->nranks; i++)
		err = verify(checker, i);
	return err;
}

static int set_up(struct checker *checker, const struct cc_wide_plan *plans)
{
	size_t nranks = checker->nranks;

	checker->nwords = div_round_up(nranks, 64);
	checker->ranks = calloc(nranks, sizeof(*checker->ranks));
	checker->sets = calloc(2 * nranks * checker->nwords, sizeof(*checker->sets));
	checker->postings = calloc(nranks * nranks, sizeof(*checker->postings));
	checker->ready = calloc(nranks, sizeof(*checker->ready));
	if (!checker->ranks || !checker->sets || !checker->postings || !checker->ready)
		return -ENOMEM;
	for (size_t i = 0; i < nranks; i++) {
		struct rank *rank = &checker->ranks[i];

		rank->data.plan = &plans[i];
		rank->data.cells = calloc(1, cc_wide_data_bytes(&plans[i]) ?: 1);
		if (!rank->data.cells)
			return -ENOMEM;
		rank->known = checker->sets + 2 * i * checker->nwords;
		rank->learnt = rank->known + checker->nwords;
		rank->learnt[i / 64] = (uint64_t)1 << i % 64;
		checker->ready[checker->nready++] = i;
	}
	return 0;
}

static void tear_down(struct checker *checker)
{
	for (unsigned int i = 0; checker->ranks && i < checker->nranks; i++)
		free(checker->ranks[i].data.cells);
	free(checker->ready);
	free(checker->postings);
	free(checker->sets);
	free(checker->ranks);
}

static int explain_memory(int err)
{
	return err == -ENOMEM ? cc_error(err, "there is no memory for the check") : err;
}

int cc_wide_check(const struct cc_wide_plan *plans)
{
	struct checker checker = { .nranks = plans->topology->nranks };
	int err = check_forms(plans);

	err = err ?: set_up(&checker, plans);
	err = err ?: run(&checker);
	tear_down(&checker);
	return explain_memory(err);
}

/* Counts first, so that a refusal costs no memory. */
static int build_all(struct cc_wide_plan *plans, const struct cc_topology *topology,
		     enum cc_wide_algorithm_id id, struct cc_shape shape)
{
	size_t bytes = (size_t)topology->nranks * topology->nranks * sizeof(struct posting);

	for (unsigned int rank = 0; rank < topology->nranks; rank++) {
		struct cc_wide_plan *plan = &plans[rank];

		*plan = (struct cc_wide_plan){ .topology = topology, .rank = rank };
		cc_wide_build(plan, id, shape);
		bytes += plan->ntasks * sizeof(*plan->tasks) +
			 plan->nplaces * sizeof(*plan->places) + cc_wide_data_bytes(plan);
		if (bytes > CC_WIDE_CHECK_BYTES)
			return cc_error(-E2BIG, "the check would need over %zu MiB of memory",
					CC_WIDE_CHECK_BYTES / CC_MIB);
	}
	for (unsigned int rank = 0; rank < topology->nranks; rank++) {
		if (cc_wide_allocate(&plans[rank]))
			return -ENOMEM;
		cc_wide_build(&plans[rank], id, shape);
	}
	return 0;
}

int cc_wide_check_algorithm(const struct cc_topology *topology, enum cc_wide_algorithm_id id,
			    struct cc_shape shape)
{
	struct cc_wide_plan *plans = calloc(topology->nranks, sizeof(*plans));
	int err = plans ? build_all(plans, topology, id, shape) : -ENOMEM;

	err = err ?: cc_wide_check(plans);
	for (unsigned int rank = 0; plans && rank < topology->nranks; rank++)
		cc_wide_free(&plans[rank]);
	free(plans);
	return explain_memory(err);
}
