/* SPDX-License-Identifier: GPL-2.0 */
/* Windows to put into, seeded bytes to put, and short forms of the calls. */
#ifndef SUPPORT_ONE_SIDED_H
#define SUPPORT_ONE_SIDED_H

#include "oracle.h"
#include "ranks.h"

/* No such byte is 0. */
void fill_bytes(char *buffer, size_t bytes, uint64_t seed);
bool has_bytes(const char *buffer, size_t bytes, uint64_t seed);
bool is_zero(const char *buffer, size_t bytes);

/* Private, and untouched. */
char *map_zeros(size_t bytes);

/* A window of zeros. */
struct area {
	char *memory;
	size_t size;
	bool allocated; /* by collcomm_mem_alloc(), or else by map_zeros() */
	struct collcomm_window *window;
};

struct area open_area(struct collcomm_comm *comm, size_t size, bool allocated);
void close_area(struct collcomm_comm *comm, struct area area);

struct put {
	const void *from;
	size_t bytes;
	int peer;
	struct collcomm_window *window;
	size_t offset;
	int ctx;
	bool signals;
	int signal;
	struct collcomm_stream *stream;
};

int try_put(struct collcomm_comm *comm, struct put put);
#define PUT(comm, ...) try_put(comm, (struct put){ .from = __VA_ARGS__ })
#define PUT_SIGNAL(comm, ...) PUT(comm, __VA_ARGS__, .signals = true)

/* One of a peer's signals on context 0. */
int send_signal(struct collcomm_comm *comm, int peer, int signal, struct collcomm_stream *stream);
int await_signal(struct collcomm_comm *comm, int peer, int signal, struct collcomm_stream *stream);
#define WAIT(comm, stream, ...) \
	collcomm_wait_signal(1, &(struct collcomm_wait){ .count = __VA_ARGS__ }, comm, stream)

/* A stream waits at a gate for this signal, which its rank sends to itself on context 0. */
#define GATE 15
void close_gate(struct collcomm_comm *comm, struct collcomm_stream *stream);
void open_gate(struct collcomm_comm *comm);

/* Another communicator of the same ranks. */
struct collcomm_comm *duplicate(struct collcomm_comm *comm);
/* An AllReduce of one element, in place. */
int add_up(int64_t *value, struct collcomm_comm *comm, struct collcomm_stream *stream);

struct collcomm_stream *new_stream(void);
/* Synchronizes and destroys it, and returns its status. */
int finish_stream(struct collcomm_stream *stream);
/* That its work has not completed, even after time in which it could have. */
void check_held_up(struct collcomm_stream *stream);

#endif
