// SPDX-License-Identifier: MIT
/*
 * Each message has one sender and one receiver, and no task depends on timing, so all schedules
 * move the same data and one run covers them. A message between hosts passes only once its
 * receiver waits for it, which is the least that streams promise. Peers' buffers are checked for
 * races with vector clocks, which only messages within a host carry. In plans that reach no such
 * buffers the clocks stand still and all messages carry them, to show who is known to have begun.
 *
 * A call in place needs no run of its own. It differs only where a plan reads input after it has
 * stored something else to the same items of the output, or races with such a store.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/error.h"
#include "plan/algorithms.h"
#include "plan/check.h"
#include "plan/check_cells.h"
#include "plan/check_data.h"
#include "plan/check_knowledge.h"

#define BLOCKED 1
/* A prime above any number of ranks, so that its multiples visit them all, well spread. */
#define STRIDE 40507

struct message {
	TAILQ_ENTRY(message) link;
	const struct cc_operand *operand;
	unsigned int sender;
	struct cc_knowledge *knowledge;
	struct cc_memory slot;
};

struct slot {
	struct cc_memory memory;
	enum {
		IDLE,
		GIVEN, /* and the peer's has not come yet */
		BORROWED
	} state;
	uint16_t peer;
};

struct access {
	struct access *next;
	struct cc_range16 items;
	uint16_t rank;
	uint32_t time;
};

struct rank {
	const struct cc_plan *plan;
	unsigned int task;
	unsigned int unsent; /* messages to other hosts that have not been received */
	uint32_t time; /* how many of its tasks have sent, from 1 */
	uint32_t received; /* a bit for each message of the current wait */
	bool queued;
	bool returned;
	struct cc_knowledge *knowledge;
	struct cc_memory buffers[2];
	struct access *accesses[2][2]; /* by side, and by whether they wrote */
	struct cc_memory scratch;
	struct cc_operand cell; /* that it may write */
	struct slot *slots;
	unsigned int nslots;
	unsigned int nopen; /* those that are not idle */
	TAILQ_HEAD(, message) inbox;
};

struct checker {
	unsigned int nranks;
	bool in_place;
	bool reaches; /* peers' buffers */
	const uint16_t *position;
	struct rank *ranks;
	uint16_t *queue; /* of the ranks that may get on */
	unsigned int nqueued;
	uint64_t *sums;
	struct cc_view *views;
	struct cc_checked_cell *cells;
};

static void wake(struct checker *checker, struct rank *rank)
{
	if (!rank->queued)
		checker->queue[checker->nqueued++] = rank - checker->ranks;
	rank->queued = true;
}

static int note_access(struct checker *checker, const struct rank *rank, struct rank *owner,
		       enum cc_side side, struct cc_range16 items, bool writes)
{
	struct access *access;

	if (owner->returned)
		return cc_error(-EPROTO, "rank %u may have returned", owner->plan->rank);
	for (int wrote = !writes; wrote < 2; wrote++)
		for (access = owner->accesses[side][wrote]; access; access = access->next)
			if (cc_length(cc_common(items, access->items)) &&
			    access->time >
				    cc_known_time(rank->knowledge, checker->position[access->rank]))
				return cc_error(-EPROTO, "it races with a %s by rank %u",
						wrote ? "write" : "read", access->rank);
	access = malloc(sizeof(*access));
	if (!access)
		return -ENOMEM;
	*access = (struct access){ owner->accesses[side][writes], items, rank->plan->rank,
				   rank->time };
	owner->accesses[side][writes] = access;
	return 0;
}

static int view_buffer(struct checker *checker, struct rank *rank, unsigned int owner,
		       struct cc_view *view, bool writes)
{
	const struct cc_operand *operand = view->operand;
	const struct cc_plan *plan = rank->plan;
	enum cc_side side = operand->space == CC_OUTPUT;
	enum cc_reach needed = side == CC_IN ? CC_READ_INPUTS : CC_READ_OUTPUTS + writes;
	struct cc_range16 items = { operand->item, operand->item + operand->nitems };
	struct cc_memory *buffers;
	int err;

	if (owner >= checker->nranks || !cc_uses(plan->request.shape, side, owner) ||
	    operand->item + operand->nitems > plan->nitems || (writes && side == CC_IN) ||
	    (owner != plan->rank &&
	     (plan->request.reach < needed || !cc_same_host(plan->topology, owner, plan->rank))))
		return cc_error(-EPROTO, "it names a buffer that is out of its reach");
	buffers = checker->ranks[owner].buffers;
	view->memory = &buffers[side];
	err = checker->reaches ?
		      note_access(checker, rank, &checker->ranks[owner], side, items, writes) :
		      0;
	if (!err && checker->in_place && side == CC_IN &&
	    !cc_memory_agrees(&buffers[CC_OUT],
			      cc_memory_read(buffers, items.first, operand->nitems)))
		return cc_error(-EPROTO, "it reads input that a call in place has overwritten");
	return err;
}

/* In place, a store to the output is also one to the input. */
static int note_overwriting(struct checker *checker, const struct rank *rank, unsigned int owner,
			    const struct cc_operand *to)
{
	if (!checker->in_place || !checker->reaches || to->space != CC_OUTPUT)
		return 0;
	return note_access(checker, rank, &checker->ranks[owner], CC_IN,
			   (struct cc_range16){ to->item, to->item + to->nitems }, true);
}

/* A message's operand names its peer, and only this rank's buffers. */
static int open_view(struct checker *checker, struct rank *rank, const struct cc_operand *operand,
		     bool of_message, bool writes, struct cc_view *view)
{
	const struct cc_plan *plan = rank->plan;
	size_t end = operand->offset + cc_units(operand);

	*view = (struct cc_view){ operand, &rank->scratch };
	if (cc_is_buffer(operand))
		return view_buffer(checker, rank, of_message ? plan->rank : operand->peer, view,
				   writes);
	if (operand->space == CC_CELL) {
		int err = cc_check_cell_use(checker->cells, plan, operand,
					    writes ? &rank->cell : NULL, rank->knowledge);

		if (!err)
			view->memory = &checker->cells[cc_cell_number(operand)].memory;
		return err;
	}
	if (operand->space == CC_SLOT && end <= plan->slot_units) {
		const struct slot *slot = &rank->slots[operand->slot];

		view->memory = &rank->slots[operand->slot].memory;
		if (slot->state == (operand->slot < CC_HELD_SLOTS ? IDLE : BORROWED))
			return 0;
		return cc_error(-EPROTO, "it uses a slot that the rank does not hold");
	}
	if (operand->space == CC_SCRATCH ? end <= plan->scratch_units : !operand->space && !end)
		return 0;
	return cc_error(-EPROTO, "it names memory that the rank does not have");
}

/* A kernel reads its sources before it writes, but only a vector at a time. */
static bool overlaps_partly(struct cc_view a, struct cc_view b)
{
	const struct cc_operand *x = a.operand, *y = b.operand;

	return a.memory == b.memory && !cc_is_buffer(x) && cc_operands_overlap(x, y) &&
	       (x->offset != y->offset || x->width != y->width);
}

static int move(struct checker *checker, struct rank *rank, const struct cc_task *task)
{
	const struct cc_operand *operands = rank->plan->operands + task->first;
	struct cc_view *sources = checker->views, to;
	struct cc_extent result = {};
	int err = 0;

	if (!task->nsrc || !task->ndst ||
	    task->nsrc > (task->kind == CC_MEMCPY ? 1 : checker->nranks))
		return cc_error(-EPROTO, "it has the wrong number of operands");
	for (unsigned int i = 0; !err && i < task->nsrc; i++)
		err = open_view(checker, rank, &operands[i], false, false, &sources[i]);
	if (!err && task->kind == CC_REDUCE_INLINE)
		err = cc_fold_data(rank->plan, task, sources, &result);
	for (unsigned int i = 0; !err && i < task->ndst; i++) {
		const struct cc_operand *operand = &operands[task->nsrc + i];

		err = open_view(checker, rank, operand, false, true, &to);
		for (unsigned int j = 0; !err && j < task->nsrc; j++)
			if (overlaps_partly(sources[j], to))
				err = cc_error(-EPROTO, "it overwrites a source as it reads it");
		if (!err)
			err = task->kind == CC_MEMCPY ? cc_copy_data(*sources, to) :
							cc_store_data(result, to);
		/* The executor leaves out a copy onto itself. */
		if (!err && (task->kind != CC_MEMCPY || operands->space != CC_INPUT ||
			     operand->peer != operands->peer || operand->item != operands->item))
			err = note_overwriting(checker, rank, operand->peer, operand);
	}
	return err;
}

/* Takes half of an exchange: the first if no slot is waiting for this peer, else the second. */
static int pass_slot(struct rank *rank, const struct cc_operand *message, bool gives)
{
	const struct cc_hosts *hosts = &rank->plan->topology->hosts;
	unsigned int nlocal = hosts->size[hosts->of[rank->plan->rank]];
	struct slot *slot = &rank->slots[message->slot], *open = NULL;
	bool held = message->slot < CC_HELD_SLOTS;

	if (slot->state != IDLE && slot->peer == message->peer)
		open = slot;
	for (unsigned int i = 0, left = rank->nopen; !open && left;
	     left -= rank->slots[i++].state != IDLE)
		if (rank->slots[i].state != IDLE && rank->slots[i].peer == message->peer)
			open = &rank->slots[i];
	if ((message->space && (message->space != CC_SLOT || message->offset)) ||
	    (held && message->slot % CC_BANK_SLOTS + 1U >= nlocal) ||
	    (open ? open != slot || gives == held : slot->state != IDLE || gives != held))
		return cc_error(-EPROTO, "it breaks the exchange of slots with rank %u",
				message->peer);
	slot->state = open ? IDLE : gives ? GIVEN : BORROWED;
	slot->peer = message->peer;
	rank->nopen += open ? -1 : 1;
	return 0;
}

static int check_peer(const struct checker *checker, const struct rank *rank,
		      const struct cc_operand *message)
{
	const struct cc_plan *plan = rank->plan;

	if (message->peer >= checker->nranks || message->peer == plan->rank ||
	    message->remote == cc_same_host(plan->topology, plan->rank, message->peer))
		return cc_error(-EPROTO, "it has no such peer");
	if (cc_units(message) > (message->remote ? plan->network_units : plan->slot_units))
		return cc_error(-EPROTO, "its message is larger than the plan says");
	return 0;
}

static int record(struct checker *checker, struct rank *rank, const struct cc_task *task)
{
	for (unsigned int i = 0; i < task->nsrc; i++) {
		const struct cc_operand *operand = &rank->plan->operands[task->first + i];
		int err = check_peer(checker, rank, operand);
		struct message *message;

		if (!err && operand->remote &&
		    (rank->task + 1 == rank->plan->ntasks || task[1].kind != CC_NOTIFY_WAIT))
			err = cc_error(-EPROTO, "no wait follows its send to another host");
		if (!err && !operand->remote)
			err = pass_slot(rank, operand, true);
		if (err)
			return err;
		message = malloc(sizeof(*message));
		if (!message)
			return -ENOMEM;
		*message = (struct message){ .operand = operand,
					     rank->plan->rank,
					     cc_share(rank->knowledge) };
		rank->unsent += operand->remote;
		if (!operand->remote) {
			message->slot = rank->slots[operand->slot].memory;
			rank->slots[operand->slot].memory = (struct cc_memory){};
		}
		TAILQ_INSERT_TAIL(&checker->ranks[operand->peer].inbox, message, link);
		wake(checker, &checker->ranks[operand->peer]);
	}
	if (!checker->reaches)
		return 0;
	return cc_learn(&rank->knowledge,
			cc_know(checker->position[rank->plan->rank], ++rank->time));
}

static void drop(struct message *message)
{
	cc_forget(message->knowledge);
	cc_memory_free(&message->slot);
	free(message);
}

static int deliver(struct checker *checker, struct rank *rank, const struct cc_operand *operand,
		   struct message *message)
{
	const struct cc_operand *sent = message->operand;
	struct rank *sender = &checker->ranks[message->sender];
	struct cc_view from, to;
	int err = 0;

	if (cc_units(sent) != cc_units(operand) || sent->nitems != operand->nitems ||
	    (!cc_has_blocks(rank->plan->request.shape) && sent->item != operand->item))
		return cc_error(-EPROTO, "it differs in size from what rank %u sends",
				operand->peer);
	if (checker->reaches ? !operand->remote :
			       cc_first_unknown(rank->knowledge) < checker->nranks)
		err = cc_learn(&rank->knowledge, cc_share(message->knowledge));
	if (!err && operand->remote) {
		sender->unsent--;
		wake(checker, sender);
		err = open_view(checker, sender, sent, true, false, &from) ?:
			      open_view(checker, rank, operand, true, true, &to);
		err = err ?: cc_copy_data(from, to);
		return err ?: note_overwriting(checker, rank, rank->plan->rank, operand);
	}
	err = err ?: pass_slot(rank, operand, false);
	if (!err) {
		cc_memory_free(&rank->slots[operand->slot].memory);
		rank->slots[operand->slot].memory = message->slot;
		message->slot = (struct cc_memory){};
	}
	return err;
}

/* Sends to other hosts go on during the wait, so it must not land on what they read. */
static int check_overtaking(const struct checker *checker, const struct rank *rank,
			    const struct cc_operand *to)
{
	const struct cc_task *before = &rank->plan->tasks[rank->task - 1];

	for (unsigned int i = 0; rank->task && before->kind == CC_NOTIFY_RECORD && i < before->nsrc;
	     i++) {
		const struct cc_operand *from = &rank->plan->operands[before->first + i];
		bool buffers = cc_is_buffer(from) && cc_is_buffer(to);

		if (!from->remote || (from->space != to->space && !(buffers && checker->in_place)))
			continue;
		if (cc_operands_overlap(from, to))
			return cc_error(-EPROTO, "it receives where it is still sending from");
	}
	return 0;
}

static int await(struct checker *checker, struct rank *rank, const struct cc_task *task)
{
	if (task->nsrc >= CC_MAX_TEAM)
		return cc_error(-EPROTO, "it has too many peers");
	for (unsigned int i = 0; i < task->nsrc; i++) {
		const struct cc_operand *operand = &rank->plan->operands[task->first + i];
		struct message *message;
		int err;

		if (rank->received >> i & 1)
			continue;
		TAILQ_FOREACH(message, &rank->inbox, link)
			if (message->sender == operand->peer)
				break;
		if (!message)
			continue;
		err = check_peer(checker, rank, operand) ?:
							   check_overtaking(checker, rank, operand);
		err = err ?: deliver(checker, rank, operand, message);
		TAILQ_REMOVE(&rank->inbox, message, link);
		drop(message);
		if (err)
			return err;
		rank->received |= 1U << i;
	}
	if (rank->unsent || rank->received != (1U << task->nsrc) - 1)
		return BLOCKED;
	rank->received = 0;
	return 0;
}

static int do_group_task(struct checker *checker, struct rank *rank, const struct cc_task *task)
{
	const struct cc_plan *plan = rank->plan;
	const struct cc_operand *operand = &plan->operands[task->first + task->nsrc];
	struct cc_checked_cell *cell =
		&checker->cells[cc_cell_number(operand) % (2 * checker->nranks)];
	int last;

	if (task->kind == CC_GROUP_WAIT)
		return cell->sealed ? cc_learn(&rank->knowledge, cc_share(cell->knowledge)) :
				      BLOCKED;
	if (task->kind == CC_GROUP_RELEASE) {
		if (!cell->arrivals || cc_cell_number(operand) != cc_cell_number(&rank->cell))
			return cc_error(-EPROTO, "it releases a cell that is not its group's");
		cell->sealed = true;
		for (unsigned int i = 0; i < checker->nranks; i++)
			wake(checker, &checker->ranks[i]);
		return 0;
	}
	last = cc_check_arrival(checker->cells, plan, task, &rank->knowledge);
	if (last > 0)
		rank->cell = *operand;
	while (!last && rank->task + 1 < plan->ntasks &&
	       plan->tasks[rank->task + 1].kind != CC_GROUP_WAIT)
		rank->task++;
	return last < 0 ? last : 0;
}

static int check_slots_are_back(const struct rank *rank)
{
	for (unsigned int i = 0; rank->nopen && i < rank->nslots; i++)
		if (rank->slots[i].state != IDLE)
			return cc_error(-EPROTO, "its exchange with rank %u is left half done",
					rank->slots[i].peer);
	return 0;
}

/* The caller reads its output, and may then overwrite both buffers. */
static int leave_call(struct checker *checker, struct rank *rank)
{
	const struct cc_plan *plan = rank->plan;
	unsigned int unknown = cc_first_unknown(rank->knowledge);
	int err = check_slots_are_back(rank);

	for (int side = CC_IN; !err && checker->reaches && side <= CC_OUT; side++)
		err = note_access(checker, rank, rank, side, (struct cc_range16){ 0, plan->nitems },
				  true);
	rank->returned = true;
	if (!err && plan->request.algorithm != CC_TREE_BARRIER)
		err = cc_check_output(plan, &rank->buffers[CC_OUT], checker->sums[plan->rank]);
	/* Before a plan that reaches peers' buffers, all ranks have agreed on where those are. */
	if (!err && !checker->reaches && unknown < checker->nranks)
		err = cc_error(-EPROTO, "it can finish before rank %u has begun",
			       plan->topology->tree.rank_at[unknown]);
	return err == -EPROTO ?
		       cc_error(err, "rank %u, on return: %s", plan->rank, cc_error_text()) :
		       err;
}

static int run_rank(struct checker *checker, struct rank *rank)
{
	const struct cc_plan *plan = rank->plan;

	for (; rank->task < plan->ntasks; rank->task++) {
		const struct cc_task *task = &plan->tasks[rank->task];
		int err = rank->task == plan->first_repeated && !rank->received ?
				  check_slots_are_back(rank) :
				  0;

		if (!err && task->kind == CC_NOTIFY_RECORD)
			err = record(checker, rank, task);
		else if (!err && task->kind >= CC_GROUP_ARRIVE)
			err = do_group_task(checker, rank, task);
		else if (!err)
			err = (task->kind == CC_NOTIFY_WAIT ? await : move)(checker, rank, task);
		if (err == -EPROTO)
			cc_explain("rank %u, task %u: %s", plan->rank, rank->task, cc_error_text());
		if (err)
			return err == BLOCKED ? 0 : err;
	}
	return rank->returned ? 0 : leave_call(checker, rank);
}

static int run(struct checker *checker)
{
	int err = 0;

	while (!err && checker->nqueued) {
		struct rank *rank = &checker->ranks[checker->queue[--checker->nqueued]];

		rank->queued = false;
		err = run_rank(checker, rank);
	}
	for (unsigned int i = 0; !err && i < checker->nranks; i++)
		if (!checker->ranks[i].returned)
			err = cc_error(-EPROTO, "deadlock: rank %u waits for ever in task %u", i,
				       checker->ranks[i].task);
	for (unsigned int i = 0; !err && i < checker->nranks; i++)
		if (!TAILQ_EMPTY(&checker->ranks[i].inbox))
			err = cc_error(-EPROTO, "a message to rank %u is left over", i);
	return err;
}

static int set_up_rank(struct checker *checker, struct rank *rank, const struct cc_plan *plan)
{
	const struct cc_plan *first = checker->ranks->plan;

	if (plan->nitems != first->nitems || plan->slot_units != first->slot_units ||
	    plan->network_units != first->network_units)
		return cc_error(-EPROTO, "ranks 0 and %u would cut a call differently", plan->rank);
	for (unsigned int i = 0; i < plan->noperands; i++)
		rank->nslots = max_size(rank->nslots, plan->operands[i].slot + 1);
	rank->slots = calloc(rank->nslots ?: 1, sizeof(*rank->slots));
	rank->cell.peer = plan->rank;
	rank->time = 1;
	rank->knowledge = cc_know(checker->position[plan->rank], rank->time);
	if (!rank->slots || !rank->knowledge)
		return -ENOMEM;
	wake(checker, rank);
	return cc_fill_input(plan, &rank->buffers[CC_IN]);
}

static void free_rank(struct rank *rank)
{
	for (struct message *message = TAILQ_FIRST(&rank->inbox), *next; message; message = next) {
		next = TAILQ_NEXT(message, link);
		drop(message);
	}
	for (int list = 0; list < 4; list++) {
		for (struct access *access = rank->accesses[list / 2][list % 2], *next; access;
		     access = next) {
			next = access->next;
			free(access);
		}
	}
	for (unsigned int i = 0; rank->slots && i < rank->nslots; i++)
		cc_memory_free(&rank->slots[i].memory);
	cc_memory_free(&rank->buffers[CC_IN]);
	cc_memory_free(&rank->buffers[CC_OUT]);
	cc_memory_free(&rank->scratch);
	cc_forget(rank->knowledge);
	free(rank->slots);
}

static int explain_memory(int err)
{
	return err == -ENOMEM ? cc_error(err, "there is no memory for the check") : err;
}

int cc_check_plans(const struct cc_plan *plans, bool in_place)
{
	unsigned int n = plans->topology->nranks;
	struct checker checker = { n,
				   in_place,
				   plans->request.reach,
				   plans->topology->tree.position,
				   calloc(n, sizeof(*checker.ranks)),
				   calloc(n, sizeof(*checker.queue)),
				   .sums = calloc(n, sizeof(*checker.sums)),
				   calloc(n, sizeof(*checker.views)),
				   calloc(n, 2 * sizeof(*checker.cells)) };
	int err = checker.ranks && checker.queue && checker.sums && checker.views && checker.cells ?
			  0 :
			  -ENOMEM;

	for (unsigned int i = 0; checker.ranks && i < n; i++) {
		checker.ranks[i].plan = &plans[i];
		TAILQ_INIT(&checker.ranks[i].inbox);
	}
	for (unsigned int i = 0; !err && i < n; i++)
		err = set_up_rank(&checker, &checker.ranks[i], &plans[i]);
	err = err ?: cc_expected_sums(plans, checker.sums);
	err = err ?: run(&checker);
	for (unsigned int i = 0; checker.ranks && i < n; i++)
		free_rank(&checker.ranks[i]);
	cc_free_checked_cells(checker.cells, n);
	free(checker.views);
	free(checker.sums);
	free(checker.queue);
	free(checker.ranks);
	return explain_memory(err);
}

static bool works_in_place(struct cc_plan_request request)
{
	if (request.shape.pattern == CC_PATTERN_ALLTOALL || cc_result_width(request.widths))
		return false;
	return !request.reach || request.shape.pattern != CC_PATTERN_ALLREDUCE ||
	       request.algorithm != CC_DIRECT;
}

int cc_check_request(const struct cc_topology *topology, struct cc_plan_request request)
{
	struct cc_plan *plans = calloc(topology->nranks, sizeof(*plans));
	int err = plans ? 0 : -ENOMEM;
	size_t bytes = 0;

	for (size_t n = topology->nranks, done = 1; !err && done <= n; done++) {
		unsigned int rank = done * STRIDE % n;

		err = cc_plan_build(&plans[rank], topology, rank, request);
		bytes += cc_plan_bytes(&plans[rank]);
		/* The first plans show soon enough where this is heading. */
		if (!err && (bytes > CC_CHECK_BYTES || (bytes > CC_CHECK_BYTES / 16 &&
							bytes / done > 2 * CC_CHECK_BYTES / n)))
			err = cc_error(-E2BIG, "the check would need over %zu MiB of memory",
				       CC_CHECK_BYTES / CC_MIB);
	}
	err = err ?: cc_check_plans(plans, works_in_place(request));
	for (unsigned int rank = 0; plans && rank < topology->nranks; rank++)
		cc_plan_free(&plans[rank]);
	free(plans);
	return explain_memory(err);
}
