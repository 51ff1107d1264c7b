/* SPDX-License-Identifier: MIT */
/* The checker's memory: what each chunk holds, and who touched it when. */
#ifndef CC_PLAN_CHECK_MEMORY_H
#define CC_PLAN_CHECK_MEMORY_H

#include "base/util.h"

/* A plane of a rank. clock[other] is how far into that actor's run this one is known to be. */
struct cc_actor {
	unsigned int id;
	uint32_t *clock;
};

struct cc_moment {
	uint32_t actor;
	uint32_t time;
};

/* A chunk's data, as the set of inputs that it was folded from. */
struct cc_value {
	uint64_t ranks[CC_MAX_RANKS / 64];
	uint64_t shape; /* a hash of the order of the folds: equal shapes are equal bits */
	uint32_t call; /* from 1; 0: no data */
	uint32_t chunk; /* of the inputs, counted through all of their blocks */
	bool folded;
	bool ordered;
	bool final;
};

struct cc_cell {
	struct cc_value value;
	struct cc_moment written;
	struct cc_moment *reads; /* since that write */
	unsigned int nreads;
	unsigned int room;
};

/* These return 0, -EPROTO for a race, or -ENOMEM. */
int cc_cell_read(struct cc_cell *cell, const struct cc_actor *actor);
int cc_cell_write(struct cc_cell *cell, const struct cc_actor *actor, const struct cc_value *value);
void cc_cells_free(struct cc_cell *cells, size_t count);

struct cc_value cc_value_input(uint32_t call, uint32_t chunk, unsigned int rank);
/* Folds the @position-th source into @sum. Fails if an input would count twice. */
int cc_value_fold(struct cc_value *sum, const struct cc_value *term, unsigned int position);
unsigned int cc_value_count(const struct cc_value *value);

/* A doorbell, as the ringer's clock at each ring that has not been consumed. */
struct cc_bell_queue {
	struct cc_ring *first;
	struct cc_ring *last;
};

int cc_queue_ring(struct cc_bell_queue *queue, struct cc_actor *actor, unsigned int nactors);
/* The queue is not empty. */
void cc_queue_consume(struct cc_bell_queue *queue, struct cc_actor *actor, unsigned int nactors);
void cc_queue_drop(struct cc_bell_queue *queue);
void cc_clock_join(uint32_t *clock, const uint32_t *other, unsigned int nactors);

#endif
