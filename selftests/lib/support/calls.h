/* SPDX-License-Identifier: GPL-2.0 */
/* Collectives on seeded data, with every element checked against the oracle. */
#ifndef SUPPORT_CALLS_H
#define SUPPORT_CALLS_H

#include "oracle.h"
#include "ranks.h"

struct call {
	size_t count;
	enum collcomm_dtype dtype;
	enum collcomm_op op;
	uint64_t seed;
	bool in_place;
	bool exact; /* values whose fold is the same in any order */
	size_t skew; /* elements between a cache line's start and the buffers */
	char *memory; /* of call_room() bytes; NULL: from malloc */

	size_t channels; /* not 0: it is quantized */
	enum {
		NO_OFFSET,
		WHOLE_OFFSET,
		WILD_OFFSET
	} offset;

	/* Set by prepare_call(). */
	void *send;
	void *recv;
	void *owned;
	void *scales;
};

size_t call_room(size_t largest_bytes);

void prepare_call(struct collcomm_comm *comm, struct call *call);
int make_call(struct collcomm_comm *comm, const struct call *call);
/* Also that the input and the bytes round the output are as they were. */
void verify_call(struct collcomm_comm *comm, const struct call *call);
void release_call(struct call *call);

/* All four. An error is returned; a wrong result ends the rank. */
int try_call(struct collcomm_comm *comm, struct call call);
#define CHECK_CALL(comm, ...) CHECK_OK(try_call(comm, (struct call){ __VA_ARGS__ }))
/* A float32 sum. */
int try_sum(struct collcomm_comm *comm, size_t bytes, uint64_t seed);

/* Memory for calls of up to @largest_bytes, from collcomm_mem_alloc() and registered. */
struct arena {
	char *memory;
	struct collcomm_window *window;
};

struct arena open_arena(struct collcomm_comm *comm, size_t largest_bytes);
void close_arena(struct collcomm_comm *comm, struct arena arena);

#endif
