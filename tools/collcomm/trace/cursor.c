// SPDX-License-Identifier: MIT
/* A file's events, oldest first. Lost blocks and impossible events are skipped. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "read.h"

#define EVENTS_OFFSET offsetof(struct cc_trace_block, events)
#define MAX_BYTES ((uint64_t)1 << 56)

void trace_cursor_open(struct trace_cursor *cursor, struct trace_file *file)
{
	uint64_t last = file->end.sequence, nslots = file->header.nslots;
	size_t events = last > 1 ? CC_TRACE_BLOCK_EVENTS : file->end.count;

	*cursor = (struct trace_cursor){
		.file = file,
		.sequence = last > nslots ? last - nslots : 1,
		.block = trace_resize(NULL, 1,
				      EVENTS_OFFSET + events * sizeof(struct cc_trace_event)),
	};
}

void trace_cursor_close(struct trace_cursor *cursor)
{
	free(cursor->block);
	cursor->block = NULL;
}

/* How many of the first @count events were read, or -1 if not even the heading was. */
static int read_block(struct trace_cursor *cursor, uint64_t offset, uint32_t count)
{
	size_t bytes = EVENTS_OFFSET + count * sizeof(struct cc_trace_event);
	ssize_t got = pread(cursor->fd, cursor->block, bytes, offset);

	if (got < 0)
		trace_file_fault(cursor->file, "cannot be read: %s", strerror(errno));
	if (got < (ssize_t)EVENTS_OFFSET)
		return -1;
	return (got - EVENTS_OFFSET) / sizeof(struct cc_trace_event);
}

/* Whether the rank has begun, or may have, to write a newer block over the one just read. */
static bool overwritten(const struct trace_cursor *cursor, uint64_t offset, uint64_t sequence)
{
	uint64_t successor = sequence + cursor->file->header.nslots;
	struct trace_position live, slot;

	if (trace_read_position(cursor->fd, CC_TRACE_HEADER_BYTES, &live) &&
	    live.sequence == successor && live.count == CC_TRACE_BLOCK_EVENTS)
		return true;
	return trace_read_position(cursor->fd, offset, &slot) && slot.sequence > sequence &&
	       (slot.sequence - sequence) % cursor->file->header.nslots == 0;
}

/* The disk may have filled since the header was read. */
static bool had_write_error(const struct trace_cursor *cursor)
{
	uint32_t error = cursor->file->header.write_error;

	return error || (pread(cursor->fd, &error, sizeof(error),
			       offsetof(struct cc_trace_header, write_error)) > 0 &&
			 error);
}

static uint32_t load_slot(struct trace_cursor *cursor, uint64_t sequence, uint32_t count)
{
	const struct cc_trace_header *header = &cursor->file->header;
	const struct cc_trace_block *block = cursor->block;
	uint64_t offset;
	int got;

	if (!header->nslots)
		return 0;
	offset = cc_trace_slot_offset(cc_trace_slot_of(sequence, header->nslots));
	got = read_block(cursor, offset, count);
	if (got < 0 || overwritten(cursor, offset, sequence))
		return 0;
	if (block->sequence == sequence && block->group == header->group &&
	    block->count == CC_TRACE_BLOCK_EVENTS)
		return got;
	if (!had_write_error(cursor))
		trace_file_fault(cursor->file, "corrupt: block %" PRIu64 " is not at byte %" PRIu64,
				 sequence, offset);
	return 0;
}

static uint32_t load_last(struct trace_cursor *cursor)
{
	const struct trace_file *file = cursor->file;
	struct trace_position after;
	int got;

	if (!file->end.count)
		return 0;
	if (file->snapshot) {
		memcpy(cursor->block->events, file->snapshot,
		       file->end.count * sizeof(*file->snapshot));
		return file->end.count;
	}
	got = read_block(cursor, CC_TRACE_HEADER_BYTES, file->end.count);
	if (got >= 0 && cursor->block->group == file->header.group &&
	    trace_read_position(cursor->fd, CC_TRACE_HEADER_BYTES, &after) &&
	    after.sequence == file->end.sequence && after.count >= file->end.count)
		return got;
	return load_slot(cursor, file->end.sequence, file->end.count);
}

static uint32_t load(struct trace_cursor *cursor, uint64_t sequence)
{
	uint64_t last = cursor->file->end.sequence;
	uint32_t count;

	cursor->fd = open(cursor->file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (cursor->fd < 0) {
		trace_file_fault(cursor->file, "cannot be opened: %s", strerror(errno));
		cursor->sequence = last + 1;
		return 0;
	}
	count = sequence == last ? load_last(cursor) :
				   load_slot(cursor, sequence, CC_TRACE_BLOCK_EVENTS);
	close(cursor->fd);
	return count;
}

static bool load_next(struct trace_cursor *cursor)
{
	uint64_t last = cursor->file->end.sequence;

	cursor->next = 0;
	do {
		uint64_t sequence = cursor->sequence;
		uint32_t expected = sequence > last ? cursor->file->end.count :
						      CC_TRACE_BLOCK_EVENTS;

		/* The block before was not all there. */
		if (sequence > 1 && cursor->count < expected)
			cursor->after_gap = true;
		cursor->count = 0;
		if (sequence > last)
			return false;
		cursor->sequence++;
		cursor->count = load(cursor, sequence);
	} while (!cursor->count);
	return true;
}

static const char *wrong_in_task(const struct trace_file *file, const struct cc_trace_event *event)
{
	if (event->detail >= TRACE_MAX_PLANES)
		return "plane";
	if (event->peer >= file->header.nranks && event->peer != CC_TRACE_NOBODY)
		return "peer";
	if (event->task.link >= CC_TRACE_LINKS)
		return "link";
	if (!trace_is_ring(event) && event->kind != CC_TRACE_NOTIFY_WAIT &&
	    event->task.bytes > MAX_BYTES)
		return "size";
	return NULL;
}

static const char *wrong_field(const struct trace_cursor *cursor,
			       const struct cc_trace_event *event)
{
	const struct cc_trace_event *next = cursor->next < cursor->count ? event + 1 : NULL;

	if (!event->kind || event->kind >= CC_TRACE_KINDS)
		return "kind";
	if (event->time < cursor->time ||
	    llabs(trace_local_time(cursor->file, event->time)) == TRACE_MAX_TIME)
		return "time";
	/* One time that is far ahead must not condemn all that follow. */
	if (next && next->time < event->time && next->time >= cursor->time && cursor->time)
		return "time";
	if (event->kind == CC_TRACE_BEGIN)
		return event->detail < CC_TRACE_CALLS ? NULL : "call";
	if (event->kind != CC_TRACE_END)
		return wrong_in_task(cursor->file, event);
	if (event->detail >= CC_TRACE_ALGORITHMS && event->detail != CC_TRACE_NO_ALGORITHM)
		return "algorithm";
	return event->end.error || event->end.bytes <= MAX_BYTES ? NULL : "size";
}

const struct cc_trace_event *trace_cursor_next(struct trace_cursor *cursor)
{
	cursor->after_gap = false;
	while (cursor->next < cursor->count || load_next(cursor)) {
		struct cc_trace_event *event = &cursor->block->events[cursor->next++];
		const char *field = wrong_field(cursor, event);

		if (!field) {
			/* A refused call may name a rank that does not exist. */
			if (event->peer >= cursor->file->header.nranks)
				event->peer = CC_TRACE_NOBODY;
			cursor->time = event->time;
			return event;
		}
		trace_file_fault(cursor->file,
				 "corrupt: event %u of block %" PRIu64 " has an impossible %s",
				 cursor->next - 1, cursor->sequence - 1, field);
		cursor->after_gap = true;
	}
	return NULL;
}
