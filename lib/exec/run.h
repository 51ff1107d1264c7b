/* SPDX-License-Identifier: MIT */
/* The executor: a state machine that takes one reduction through its plan. */
#ifndef CC_EXEC_RUN_H
#define CC_EXEC_RUN_H

#include "exec/wait.h"

/* How far from the core a call's own buffers are likely to be. */
enum cc_distance {
	CC_NEAR,
	CC_FAR,
	CC_STREAMED, /* so far that results should bypass the cache */
};

struct cc_reduction {
	struct cc_signature call;
	const char *input;
	char *output;
	size_t count;
	const struct cc_options *options;
	cc_fold_fn fold;
	cc_fold_fn partial_fold; /* for all but a chunk's last fold: avg does not divide yet */
	uint8_t input_shift; /* log2 of an element's size */
	uint8_t output_shift;
	enum cc_distance distance;
	size_t period; /* of the tables in cc_engine.scales; 0 if it is not quantized */
	size_t phase; /* where in them the first element is */
	/* The rest is read only if @options offers zero-copy. */
	enum cc_arithmetic arithmetic;
	bool may_lend; /* a buffer that is in no window */
	const struct cc_window *input_window;
	const struct cc_window *output_window;
};

/* Elements at the two ends of a reduction. */
struct cc_edges {
	size_t head;
	size_t tail;
};

/* Where one of a rank's buffers is: in a window, or in or round a loan, or neither. */
struct cc_location {
	uint64_t window; /* 0: none */
	uint64_t offset; /* into the window; or else the buffer's address in its own process */
	struct cc_loan loan;
};

/* It is sent beside the header. */
struct cc_placement {
	struct cc_location side[2]; /* input, output */
};

struct cc_plane {
	size_t round;
	unsigned int task;
	unsigned int peer; /* how far into the task's peers its wait has got */
};

struct cc_run {
	struct cc_engine *engine;
	const struct cc_reduction *reduction;
	const struct cc_plan *plan; /* NULL until the headers have settled it */
	struct cc_obstacles obstacles;
	unsigned int headers_checked; /* the next rank to look at */
	unsigned int nplanes;
	/* The header stands for plane 0's first ring, which is still to be sent or consumed. */
	bool header_rings;
	bool header_awaited;
	struct cc_placement placement;
	bool confirming; /* this is a second exchange, after new loans */
	/* Loans leave out partial pages. The plan then runs on @middle, and the edges after it. */
	struct cc_edges edges;
	struct cc_reduction middle;
	struct cc_slicing slicing;
	struct cc_fold fold; /* a fused plan's only one */
	struct cc_plane planes[CC_MAX_PLANES];
};

/* Steps a run to its end, and waits whenever it is blocked. */
int cc_execute(struct cc_engine *engine, const struct cc_reduction *reduction);

/* @reduction covers the whole tensor, and lacks its period. */
int cc_execute_quantized(struct cc_engine *engine, const struct cc_reduction *reduction,
			 const struct collcomm_quant *quant);

#endif
