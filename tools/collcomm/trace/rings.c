// SPDX-License-Identifier: MIT
/* Keeps each doorbell's rings until a wait consumes them, or too many others have followed. */
#include <stdlib.h>

#include "summary.h"

#define MAX_PENDING 131072
#define MAX_DOORBELLS 262144
#define DOORBELLS_A_RANK ((size_t)64) /* if that is more */

/* Places in the pool count from 1, so that 0 is none. */
struct doorbell {
	uint32_t oldest, newest;
	uint32_t consumed;
	bool awaited;
};

struct pending {
	struct trace_ring ring;
	uint64_t doorbell; /* 0: it has been taken */
	uint32_t next;
};

/* The pool is used in turn, so the place to reuse is always the oldest of its doorbell. */
struct trace_rings {
	struct trace_table doorbells;
	struct pending *pool;
	uint32_t size, last_used;
};

struct trace_rings *trace_rings_create(const struct trace_group *group)
{
	struct trace_rings *rings = trace_alloc(1, sizeof(*rings));

	rings->doorbells = TRACE_TABLE(struct doorbell,
				       max_size(MAX_DOORBELLS, DOORBELLS_A_RANK * group->nranks));
	rings->size = min_size(group->most_events + 1, MAX_PENDING);
	rings->pool = trace_alloc(rings->size + 1, sizeof(*rings->pool));
	return rings;
}

static const struct trace_ring *take_oldest(struct trace_rings *rings, struct doorbell *doorbell)
{
	struct pending *pending = &rings->pool[doorbell->oldest];

	doorbell->oldest = pending->next;
	pending->doorbell = 0;
	return &pending->ring;
}

bool trace_rings_add(struct trace_rings *rings, const struct trace_step *step,
		     const struct trace_ring *ring)
{
	uint64_t id = trace_doorbell_id(step->rank, step->event);
	struct doorbell *doorbell = id ? trace_table_get(&rings->doorbells, id) : NULL;
	uint32_t place = rings->last_used % rings->size + 1;
	struct pending *pending = &rings->pool[place];

	if (!doorbell)
		return true;
	if (doorbell->awaited && cc_reached(doorbell->consumed, ring->number))
		return false;
	if (pending->doorbell)
		take_oldest(rings, trace_table_find(&rings->doorbells, pending->doorbell));
	*pending = (struct pending){ *ring, id, 0 };
	if (doorbell->oldest)
		rings->pool[doorbell->newest].next = place;
	else
		doorbell->oldest = place;
	doorbell->newest = place;
	rings->last_used = place;
	return true;
}

const struct trace_ring *trace_rings_take(struct trace_rings *rings, const struct trace_step *wait)
{
	uint64_t id = trace_doorbell_id(wait->rank, wait->event);
	uint32_t number = wait->event->task.ring;
	struct doorbell *doorbell = id ? trace_table_get(&rings->doorbells, id) : NULL;

	if (!doorbell)
		return NULL;
	doorbell->consumed = number;
	doorbell->awaited = true;
	while (doorbell->oldest && cc_reached(number, rings->pool[doorbell->oldest].ring.number)) {
		const struct trace_ring *ring = take_oldest(rings, doorbell);

		/* An earlier ring may belong to a wait that is missing from the trace. */
		if (ring->number == number || ring->start >= wait->whole_since)
			return ring;
	}
	return NULL;
}

void trace_rings_free(struct trace_rings *rings)
{
	trace_table_clear(&rings->doorbells);
	free(rings->pool);
	free(rings);
}
