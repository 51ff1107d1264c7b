// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/check_memory.h"
#include "plan/plan.h"

#define JOIN_STEP 16

struct cc_ring {
	struct cc_ring *next;
	uint32_t clock[];
};

static struct cc_moment now(const struct cc_actor *actor)
{
	return (struct cc_moment){ actor->id, actor->clock[actor->id] };
}

static int require_before(struct cc_moment moment, const struct cc_actor *actor, const char *access)
{
	if (moment.time <= actor->clock[moment.actor])
		return 0;
	return cc_error(-EPROTO, "it races with a %s by rank %u", access,
			moment.actor / CC_MAX_PLANES);
}

int cc_cell_read(struct cc_cell *cell, const struct cc_actor *actor)
{
	if (cell->nreads == cell->room) {
		unsigned int room = 2 * cell->room + 2;
		struct cc_moment *reads = realloc(cell->reads, room * sizeof(*reads));

		if (!reads)
			return -ENOMEM;
		cell->reads = reads;
		cell->room = room;
	}
	cell->reads[cell->nreads++] = now(actor);
	return require_before(cell->written, actor, "write");
}

int cc_cell_write(struct cc_cell *cell, const struct cc_actor *actor, const struct cc_value *value)
{
	int err = require_before(cell->written, actor, "write");

	while (!err && cell->nreads)
		err = require_before(cell->reads[--cell->nreads], actor, "read");
	cell->value = *value;
	cell->written = now(actor);
	return err;
}

void cc_cells_free(struct cc_cell *cells, size_t count)
{
	for (size_t i = 0; cells && i < count; i++)
		free(cells[i].reads);
	free(cells);
}

struct cc_value cc_value_input(uint32_t call, uint32_t chunk, unsigned int rank)
{
	struct cc_value value = { .shape = rank + 1, .call = call, .chunk = chunk };

	value.ranks[rank / 64] = 1ULL << rank % 64;
	return value;
}

int cc_value_fold(struct cc_value *sum, const struct cc_value *term, unsigned int position)
{
	if (term->final)
		return cc_error(-EPROTO, "it folds a finished result");
	if (!position)
		*sum = (struct cc_value){
			.call = term->call, .chunk = term->chunk, .folded = true, .ordered = true
		};
	if (term->chunk != sum->chunk)
		return cc_error(-EPROTO, "it folds different blocks");
	for (size_t i = 0; i < ARRAY_SIZE(sum->ranks); i++) {
		if (sum->ranks[i] & term->ranks[i])
			return cc_error(-EPROTO, "it counts rank %zu's input twice",
					64 * i + __builtin_ctzll(sum->ranks[i] & term->ranks[i]));
		sum->ranks[i] |= term->ranks[i];
	}
	sum->ordered &= !term->folded && term->shape == position + 1;
	sum->shape = ((sum->shape ^ sum->shape >> 29) + term->shape) * 0x9e3779b97f4a7c15ULL;
	return 0;
}

unsigned int cc_value_count(const struct cc_value *value)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(value->ranks); i++)
		count += __builtin_popcountll(value->ranks[i]);
	return count;
}

static __always_inline void join_some(uint32_t *__restrict clock, const uint32_t *__restrict other,
				      unsigned int count)
{
	for (size_t i = 0; i < count; i++)
		clock[i] = other[i] > clock[i] ? other[i] : clock[i];
}

/* Most of the checker's time is here. At -O2 only a loop of known length is vectorized. */
void cc_clock_join(uint32_t *clock, const uint32_t *other, unsigned int nactors)
{
	unsigned int done = 0;

	for (; nactors - done >= JOIN_STEP; done += JOIN_STEP)
		join_some(clock + done, other + done, JOIN_STEP);
	join_some(clock + done, other + done, nactors - done);
}

int cc_queue_ring(struct cc_bell_queue *queue, struct cc_actor *actor, unsigned int nactors)
{
	struct cc_ring *ring = malloc(sizeof(*ring) + nactors * sizeof(ring->clock[0]));

	if (!ring)
		return -ENOMEM;
	ring->next = NULL;
	memcpy(ring->clock, actor->clock, nactors * sizeof(ring->clock[0]));
	actor->clock[actor->id]++;
	if (queue->first)
		queue->last->next = ring;
	else
		queue->first = ring;
	queue->last = ring;
	return 0;
}

void cc_queue_drop(struct cc_bell_queue *queue)
{
	struct cc_ring *ring = queue->first;

	queue->first = ring->next;
	free(ring);
}

void cc_queue_consume(struct cc_bell_queue *queue, struct cc_actor *actor, unsigned int nactors)
{
	cc_clock_join(actor->clock, queue->first->clock, nactors);
	cc_queue_drop(queue);
}
