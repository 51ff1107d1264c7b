/* SPDX-License-Identifier: MIT */
/* The executor of wide plans, over rings within a host and wires between hosts. */
#ifndef CC_EXEC_WIDE_H
#define CC_EXEC_WIDE_H

#include "collective/run.h"
#include "comm/stall.h"
#include "plan/wide.h"
#include "channel/shm/ring.h"

/* A step's sends to one peer, or its receives from one. */
struct cc_wide_message {
	const struct cc_wide_task *task; /* the next that is not through */
	const struct cc_wide_task *end;
	size_t done; /* bytes of that task's */
	size_t header_left;
	struct cc_signature header;
	struct cc_wire *wire; /* NULL: a ring */
	uint16_t peer;
	bool receives;
};

struct cc_wide_plane {
	size_t round;
	unsigned int task; /* the first of the next step */
	unsigned int nmessages; /* of the current step, that are not through */
	struct cc_wide_message *messages;
	char *scratch;
};

struct cc_wide {
	struct cc_topology topology;
	struct cc_wide_table table;
	struct cc_wide_plan plan; /* the last that was needed */
	struct cc_rings rings;
	struct cc_wide_plane planes[CC_MAX_PLANES];
	struct cc_stall stall;
	struct cc_wire **unflushed;
	unsigned int nunflushed;
	/* On one host, headers come before the plan and after it. */
	enum {
		CC_WIDE_OPENING,
		CC_WIDE_MOVING,
		CC_WIDE_CLOSING
	} stage;
	/* What ranks on one host tell each other through mail and notice boards. */
	struct cc_call aside;
	char *aside_data;
	size_t aside_room;
};

/* Does nothing if the slots serve all calls. @hosts names each rank's, or is NULL for one host. */
int cc_wide_open(struct cc_comm *comm, const uint32_t *hosts, const char *forced,
		 bool deterministic);
void cc_wide_close(struct cc_wide *wide);
size_t cc_wide_bytes(const struct cc_wide *wide);

/* CC_WIDE_ALGORITHMS if the slots are to take the call. */
struct cc_choice cc_wide_choose(const struct cc_comm *comm, const struct cc_call *call);
/* The run's blocks have been listed. */
void cc_wide_start(struct cc_run *run, struct cc_choice choice);
/* Returns 0, CC_BLOCKED or an error. */
int cc_wide_step(struct cc_run *run);

/* Memory for a call aside, whose contents it may lose. NULL has ended the communicator. */
void *cc_wide_room(struct cc_comm *comm, size_t bytes);
static inline bool cc_is_aside(const struct cc_run *run)
{
	return run->wide && run->call == &run->comm->wide->aside;
}

/* Starts @run on an allgather or an all-to-all of @bytes for each rank, as a part of @call. */
void cc_start_aside(struct cc_run *run, const struct cc_signature *call, enum cc_pattern pattern,
		    const void *send, void *recv, size_t bytes);

#endif
