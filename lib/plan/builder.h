/* SPDX-License-Identifier: MIT */
/*
 * The words that algorithms write plans in. An algorithm names a step's sends and receives, and
 * ends it with cc_exchange(). The builder adds the copies to and from slots, and the empty answers
 * that ranks of one host owe each other.
 */
#ifndef CC_PLAN_BUILDER_H
#define CC_PLAN_BUILDER_H

#include "plan/plan.h"

struct cc_builder {
	struct cc_plan *plan;
	const struct cc_topology *topology;
	struct cc_plan_request request;
	unsigned int rank;
	unsigned int scratch; /* units in use. An algorithm frees some by setting this back. */
	/* Slots that go round one team stay near it, so other steps take those of bank 1. */
	unsigned int bank;
	bool defers; /* each message will be answered in a later step, so none is added */
	bool failed; /* for want of memory */
	/* The rest is the builder's own. */
	unsigned int nheld;
	unsigned int npeers;
	struct cc_exchange {
		uint16_t peer;
		uint8_t slot;
		bool half_done; /* in an earlier step */
		bool sends;
		bool receives;
		struct cc_operand sent;
		struct cc_operand received;
		struct cc_operand destination;
	} peers[CC_MAX_SLOTS - CC_HELD_SLOTS];
};

/* Reuses the plan's memory, which starts as zeros. */
void cc_builder_start(struct cc_builder *builder, struct cc_plan *plan,
		      const struct cc_topology *topology, unsigned int rank,
		      struct cc_plan_request request);
void cc_plan_free(struct cc_plan *plan);

/* These make operands. */
static inline struct cc_operand cc_input(unsigned int rank, struct cc_range16 items)
{
	return (struct cc_operand){ CC_INPUT, .peer = rank, items.first, cc_length(items) };
}

static inline struct cc_operand cc_output(const struct cc_builder *builder, unsigned int rank,
					  struct cc_range16 items)
{
	return (struct cc_operand){ CC_OUTPUT, .width = cc_result_width(builder->request.widths),
				    .peer = rank, items.first, cc_length(items) };
}

/* Items that are in no place yet. With no items it is an empty message. */
static inline struct cc_operand cc_unplaced(struct cc_range16 items, unsigned int width)
{
	return (struct cc_operand){ .width = width, .item = items.first, cc_length(items) };
}

static inline struct cc_range16 cc_item(unsigned int item)
{
	return (struct cc_range16){ item, item + 1 };
}

static inline struct cc_operand cc_part(struct cc_operand whole, struct cc_range16 items)
{
	if (!cc_is_buffer(&whole) && cc_length(items))
		whole.offset += (items.first - whole.item) << whole.width;
	whole.item = items.first;
	whole.nitems = cc_length(items);
	return whole;
}

/* New scratch memory, as large as @like. */
struct cc_operand cc_scratch(struct cc_builder *builder, struct cc_operand like);

/* It joins the task before it where that reads or writes @from. */
void cc_add_copy(struct cc_builder *builder, struct cc_operand from, struct cc_operand to);
/* A fold is begun, given its sources, and ended. One with no terms set is a chain. */
void cc_begin_fold(struct cc_builder *builder, bool final);
void cc_add_source(struct cc_builder *builder, struct cc_operand from);
void cc_end_fold(struct cc_builder *builder, struct cc_operand to);

/* A step has at most one message to and one from each of CC_MAX_TEAM - 1 peers. */
void cc_send(struct cc_builder *builder, unsigned int peer, struct cc_operand from);
/* Sends what the algorithm is about to write to the operand that this returns. */
struct cc_operand cc_send_room(struct cc_builder *builder, unsigned int peer,
			       struct cc_operand like);
/* Returns where the data will be: at @to or, if that is unplaced, somewhere until the next step. */
struct cc_operand cc_receive(struct cc_builder *builder, unsigned int peer, struct cc_operand to);
void cc_exchange(struct cc_builder *builder);

void cc_add_group_task(struct cc_builder *builder, enum cc_task_kind kind,
		       const struct cc_operand *children, unsigned int nchildren,
		       struct cc_operand cell);

static inline bool cc_is_local(const struct cc_builder *builder, unsigned int peer)
{
	return cc_same_host(builder->topology, builder->rank, peer);
}

static inline bool cc_reaches(const struct cc_builder *builder, unsigned int peer,
			      enum cc_reach reach)
{
	return builder->request.reach >= reach && cc_is_local(builder, peer);
}

#endif
