// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/mman.h>

#include "one_sided.h"

/* A prime, so that a misplaced piece shows. */
#define PERIOD ((size_t)509)

static char seeded_byte(uint64_t seed, size_t index)
{
	return (char)(1 + mix(seed, index) % 255);
}

void fill_bytes(char *buffer, size_t bytes, uint64_t seed)
{
	for (size_t i = 0; i < min_size(bytes, PERIOD); i++)
		buffer[i] = seeded_byte(seed, i);
	for (size_t filled = PERIOD; filled < bytes; filled *= 2)
		memcpy(buffer + filled, buffer, min_size(filled, bytes - filled));
}

bool has_bytes(const char *buffer, size_t bytes, uint64_t seed)
{
	for (size_t i = 0; i < min_size(bytes, PERIOD); i++)
		if (buffer[i] != seeded_byte(seed, i))
			return false;
	return bytes <= PERIOD || !memcmp(buffer, buffer + PERIOD, bytes - PERIOD);
}

bool is_zero(const char *buffer, size_t bytes)
{
	return !bytes || (!*buffer && !memcmp(buffer, buffer + 1, bytes - 1));
}

char *map_zeros(size_t bytes)
{
	char *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	madvise(memory, bytes, MADV_HUGEPAGE);
	return memory;
}

struct area open_area(struct collcomm_comm *comm, size_t size, bool allocated)
{
	struct area area = { .size = size, .allocated = allocated };

	if (allocated)
		CHECK_OK(collcomm_mem_alloc((void **)&area.memory, size));
	else
		area.memory = map_zeros(size);
	CHECK_OK(collcomm_window_register(comm, area.memory, size, &area.window, 0));
	return area;
}

void close_area(struct collcomm_comm *comm, struct area area)
{
	CHECK_OK(collcomm_window_deregister(comm, area.window));
	CHECK_OK(area.allocated ? collcomm_mem_free(area.memory) : munmap(area.memory, area.size));
}

int try_put(struct collcomm_comm *comm, struct put put)
{
	if (put.signals)
		return collcomm_put_signal(put.from, put.bytes, COLLCOMM_UINT8, put.peer,
					   put.window, put.offset, put.signal, put.ctx, 0, comm,
					   put.stream);
	return collcomm_put(put.from, put.bytes, COLLCOMM_UINT8, put.peer, put.window, put.offset,
			    put.ctx, 0, comm, put.stream);
}

int send_signal(struct collcomm_comm *comm, int peer, int signal, struct collcomm_stream *stream)
{
	return collcomm_signal(peer, signal, 0, 0, comm, stream);
}

int await_signal(struct collcomm_comm *comm, int peer, int signal, struct collcomm_stream *stream)
{
	return WAIT(comm, stream, 1, peer, signal);
}

struct collcomm_stream *new_stream(void)
{
	struct collcomm_stream *stream;

	CHECK_OK(collcomm_stream_create(&stream));
	return stream;
}

int finish_stream(struct collcomm_stream *stream)
{
	int err = collcomm_stream_synchronize(stream);

	CHECK_EQ(err, collcomm_stream_query(stream));
	CHECK_OK(collcomm_stream_destroy(stream));
	return err;
}

void check_held_up(struct collcomm_stream *stream)
{
	cc_nap(5 * CC_MSEC);
	CHECK_EQ(-EAGAIN, collcomm_stream_query(stream));
}

void close_gate(struct collcomm_comm *comm, struct collcomm_stream *stream)
{
	CHECK_OK(await_signal(comm, collcomm_rank(comm), GATE, stream));
}

void open_gate(struct collcomm_comm *comm)
{
	CHECK_OK(send_signal(comm, collcomm_rank(comm), GATE, NULL));
}

struct collcomm_comm *duplicate(struct collcomm_comm *comm)
{
	struct collcomm_comm *twin;

	CHECK_OK(collcomm_split(comm, 0, 0, &twin, NULL));
	return twin;
}

int add_up(int64_t *value, struct collcomm_comm *comm, struct collcomm_stream *stream)
{
	return collcomm_allreduce(value, value, 1, COLLCOMM_INT64, COLLCOMM_SUM, comm, stream);
}
