/* SPDX-License-Identifier: MIT */
/* The executor: a state machine that takes one reduction through its plan. */
#ifndef CC_EXEC_RUN_H
#define CC_EXEC_RUN_H

#include "exec/wait.h"

struct cc_reduction {
	struct cc_signature call;
	const char *input;
	char *output;
	size_t count;
	const struct cc_options *options;
	cc_fold_fn fold;
	cc_fold_fn partial_fold; /* for a fold that is not a chunk's last: avg does not divide yet */
	uint8_t input_shift; /* log2 of an element's size */
	uint8_t output_shift;
	bool streaming;
	size_t period; /* of the tables in cc_engine.scales; 0 if it is not quantized */
	/* The windows that hold the buffers, or NULL. Read only if @options offers zero-copy. */
	const struct cc_window *input_window;
	const struct cc_window *output_window;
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
	struct cc_slicing slicing;
	struct cc_plane planes[CC_MAX_PLANES];
};

/* One thread can advance many runs: a step never waits. It returns 0, CC_BLOCKED or an error. */
void cc_run_start(struct cc_run *run, struct cc_engine *engine,
		  const struct cc_reduction *reduction);
int cc_run_step(struct cc_run *run);
/* Follows the last step or wait, whose result is @err. Returns the run's. */
int cc_run_finish(struct cc_run *run, int err);

/* All three, waiting whenever it is blocked. */
int cc_execute(struct cc_engine *engine, const struct cc_reduction *reduction);

/* @reduction covers the whole tensor, and lacks its period. */
int cc_execute_quantized(struct cc_engine *engine, const struct cc_reduction *reduction,
			 const struct collcomm_quant *quant);

#endif
