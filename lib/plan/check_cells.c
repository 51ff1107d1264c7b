// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/check_cells.h"

static bool is_cell(const struct cc_plan *plan, const struct cc_operand *operand)
{
	return operand->space == CC_CELL && operand->slot < 2 &&
	       operand->peer < plan->topology->nranks && cc_has_cells(plan->topology);
}

static bool are_alike(const struct cc_checked_cell *cell, const struct cc_task *first,
		      const struct cc_plan *plan, const struct cc_task *task)
{
	unsigned int count = task->nsrc + (task->kind == CC_GROUP_ARRIVE ? 0 : task->ndst);

	for (unsigned int i = 0; i < task->nsrc + task->ndst; i++)
		if (!is_cell(plan, &plan->operands[task->first + i]))
			return false;
	return first->kind == task->kind && first->final == task->final &&
	       first->has_terms == task->has_terms && first->nsrc == task->nsrc &&
	       first->ndst == task->ndst &&
	       !memcmp(&cell->plan->operands[first->first], &plan->operands[task->first],
		       count * sizeof(*plan->operands));
}

/* Up to the next arrival or the release, which the group makes too. */
static bool has_the_groups_tasks(const struct cc_checked_cell *cell, const struct cc_plan *plan,
				 const struct cc_task *task)
{
	const struct cc_task *first = cell->task;

	for (bool begun = false; task < plan->tasks + plan->ntasks; first++, task++, begun = true) {
		if (!are_alike(cell, first, plan, task))
			return false;
		if (begun && task->kind >= CC_GROUP_ARRIVE)
			return task->kind != CC_GROUP_WAIT;
	}
	return false;
}

int cc_check_arrival(struct cc_checked_cell *cells, const struct cc_plan *plan,
		     const struct cc_task *task, struct cc_knowledge **knowledge)
{
	const struct cc_operand *children = &plan->operands[task->first];
	const struct cc_operand *parent = &children[task->nsrc];
	struct cc_checked_cell *cell;
	int err;

	if (task->ndst != 1 || !is_cell(plan, parent) || parent->term >= task->nsrc)
		return cc_error(-EPROTO, "it arrives at no group");
	cell = &cells[cc_cell_number(parent)];
	if (!cell->arrivals++)
		*cell = (struct cc_checked_cell){ cell->memory,		cell->sealed, 1,
						  cc_share(*knowledge), plan,	      task };
	if (!has_the_groups_tasks(cell, plan, task))
		return cc_error(-EPROTO, "its group's tasks depend on which rank does them");
	if (cells[cc_cell_number(&children[parent->term])].sealed)
		return cc_error(-EPROTO, "it arrives for a child that has arrived already");
	cells[cc_cell_number(&children[parent->term])].sealed = true;
	err = cc_learn(&cell->knowledge, cc_share(*knowledge));
	if (err || cell->arrivals < task->nsrc)
		return err;
	return cc_learn(knowledge, cc_share(cell->knowledge)) ?: true;
}

int cc_check_cell_use(const struct cc_checked_cell *cells, const struct cc_plan *plan,
		      const struct cc_operand *operand, const struct cc_operand *writable,
		      const struct cc_knowledge *knowledge)
{
	bool sealed;

	if (!is_cell(plan, operand) || operand->offset + cc_units(operand) > plan->slot_units)
		return cc_error(-EPROTO, "it names a cell that there is not");
	sealed = cells[cc_cell_number(operand)].sealed;
	if (writable && (sealed || cc_cell_number(operand) != cc_cell_number(writable)))
		return cc_error(-EPROTO, "it writes a cell that others may be using");
	if (!writable &&
	    (!sealed || !cc_known_time(knowledge, plan->topology->tree.position[operand->peer])))
		return cc_error(-EPROTO, "it reads a cell that may not be ready");
	return 0;
}

void cc_free_checked_cells(struct cc_checked_cell *cells, unsigned int nranks)
{
	for (unsigned int i = 0; cells && i < 2 * nranks; i++) {
		cc_memory_free(&cells[i].memory);
		cc_forget(cells[i].knowledge);
	}
	free(cells);
}
