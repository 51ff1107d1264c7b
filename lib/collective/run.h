/* SPDX-License-Identifier: MIT */
/* The executor: a state machine that takes one call, or one part of its blocks, through a plan. */
#ifndef CC_EXEC_RUN_H
#define CC_EXEC_RUN_H

#include "comm/bulk.h"
#include "collective/call.h"
#include "comm/wait.h"

/* Peers cannot map partial pages. A call then runs on each block's middle, and then its ends. */
enum cc_part {
	CC_MIDDLE,
	CC_HEAD,
	CC_TAIL,
};

/* In elements. */
struct cc_edges {
	size_t head;
	size_t tail;
};

/* Where one of a rank's buffers is: in a window, or in or round a loan. */
struct cc_location {
	uint64_t size; /* 0: peers do not need it */
	uint64_t window; /* 0: none */
	uint64_t offset; /* into the window; or else the buffer's address in its own process */
	uint32_t head; /* its first and last bytes that peers cannot map */
	uint32_t tail;
	struct cc_loan loan;
};

/* It is sent beside the header. */
struct cc_placement {
	struct cc_location side[2];
	bool placed; /* peers can reach all that they need */
	bool offloads;
};

struct cc_plane {
	size_t round;
	unsigned int task;
	unsigned int peer; /* how far into the task's peers its wait has got */
};

struct cc_run {
	struct cc_comm *comm;
	const struct cc_call *call;
	struct cc_obstacles *obstacles;
	const struct cc_options *options;
	const struct cc_algorithm *algorithm; /* NULL until the headers have settled it */
	const struct cc_plan *plan; /* and for the fused one */
	enum cc_part part;
	struct cc_edges edges;
	size_t count; /* of the largest block's part */
	size_t phase; /* where in the tables of scales its first element is */
	enum cc_distance distance;
	unsigned int headers_checked; /* the next rank to look at */
	unsigned int nplanes;
	/* The header stands for plane 0's first ring, which is still to be sent or consumed. */
	bool header_rings;
	bool header_awaited;
	bool wide; /* see collective/wide.h. It then has no @plan. */
	bool confirming; /* this is a second exchange of placements */
	bool offloads;
	bool hands_over; /* its slots: see comm/handover.h */
	size_t rounds_handed_back;
	unsigned int ncopies; /* that an engine has been given since the last ring */
	unsigned int nsettled;
	struct cc_placement placement;
	const struct cc_window *windows[2]; /* that it uses the views of */
	struct cc_slicing slicing;
	struct cc_fold fold; /* a fused plan's only one */
	struct cc_plane planes[CC_MAX_PLANES];
};

/* The run has its communicator, call and obstacles. An edge follows the middle, in the same run. */
void cc_run_start(struct cc_run *run, enum cc_part part);
/* Never waits, so one thread can advance many runs. Returns 0, CC_BLOCKED or an error. */
int cc_run_step(struct cc_run *run);
/* Follows the last step, or a failure elsewhere. Returns the run's result. */
int cc_run_finish(struct cc_run *run, int err);

#endif
