/* SPDX-License-Identifier: GPL-2.0 */
/* Reading trace files whole, with no code of the library's or the command's. */
#ifndef SUPPORT_TRACES_H
#define SUPPORT_TRACES_H

#include "ranks.h"
#include "trace/format.h"

#define MAX_TRACES 128

struct trace {
	struct cc_trace_header header;
	struct cc_trace_event *events;
	size_t count;
	size_t dropped;
	size_t file_bytes;
	bool locked;
};

/* By group, and within it by rank. */
struct traces {
	struct trace of[MAX_TRACES];
	int count;
};

struct traces *load_traces(const char *directory);
void free_traces(struct traces *traces);
/* Deletes the files, and leaves the directory. */
void remove_traces(const char *directory);

#define for_each_event(event, trace)                                 \
	for (const struct cc_trace_event *(event) = (trace)->events; \
	     (event) < (trace)->events + (trace)->count; (event)++)

/* Of one kind. With @link not -1, of tasks on that link. */
size_t count_events(const struct trace *trace, enum cc_trace_kind kind, int link);
/* The begin or end of the file's operation @number, or NULL. */
const struct cc_trace_event *find_event(const struct trace *trace, enum cc_trace_kind kind,
					uint32_t number);
/* What the events of two ranks of a group say has gone from one to the other. */
uint64_t count_traffic(const struct trace *from, const struct trace *to);

/*
 * For whole traces of ranks that ended well. Ends the process unless tasks lie within their
 * operations, and each wait ends after the start of a record of its ring.
 */
void audit_traces(const struct traces *traces);

#endif
