/* SPDX-License-Identifier: MIT */
/* One rank's means of running plans: its counters, its plans, and where its peers' memory is. */
#ifndef CC_EXEC_ENGINE_H
#define CC_EXEC_ENGINE_H

#include "plan/choice.h"
#include "reduce/reduce.h"
#include "transport/transport.h"

enum cc_collective {
	CC_INIT = 1,
	CC_ALLREDUCE,
	CC_ALLREDUCE_QUANT,
	CC_WINDOW_REGISTER,
};

static inline uint32_t cc_what(enum cc_collective collective, unsigned int dtype, unsigned int op)
{
	return collective | min_size(dtype, UINT8_MAX) << 8 | min_size(op, UINT8_MAX) << 16;
}

/* How a rank passes the time before it sleeps. */
enum cc_patience {
	CC_SPIN, /* its CPU is its own */
	CC_YIELD, /* a peer may need its CPU */
	CC_SLEEP, /* waiting awake would use up a CPU quota that peers share */
};

struct cc_peer {
	/* The pair's two headers. By the stamp's lowest bit, one is written and the other read. */
	struct cc_mail *mail[2];
	struct cc_bells *bells_out;
	const struct cc_bells *bells_in;
	uint32_t rung[CC_MAX_PLANES];
	uint32_t consumed[CC_MAX_PLANES];
	/* Its buffers in the current call. Another rank's are set only for zero-copy. */
	const char *input;
	char *output;
};

struct cc_engine {
	struct cc_transport transport;
	struct cc_member *self;
	struct cc_peer *peers; /* by rank, this one included */
	const struct cc_kernels *kernels;
	uint32_t stamp; /* of the exchange of headers that is current or next; abort reads it */
	uint32_t turn; /* of the call that is current or next */
	uint64_t failure; /* the first that this rank returned, from any thread */
	int timeout_ms;
	enum cc_patience patience;
	uint32_t probes_seen;
	size_t far_bytes; /* from this size a call's buffers are not in the core's own cache */
	size_t streaming_bytes; /* and from this one results bypass the caches */
	bool slots_touched;
	bool swapped[CC_MAX_PLANES];
	unsigned int notice; /* which of its two boards this rank wrote last */

	/* Room for one task's operands. */
	const void **sources;
	void **destinations;
	const struct cc_scales **scales;

	uint64_t calls;
	uint64_t staged_bytes;
	uint64_t peer_bytes;
	uint64_t sleeps;
	const struct cc_algorithm *last_algorithm;

	struct cc_table table;
	struct cc_plan plans[CC_ALGORITHMS];
	struct cc_workload workloads[CC_ALGORITHMS];
};

/*
 * Set-up, in this order. Only the first allocates, and it needs no peer; free undoes it even after
 * a failure. Attach follows once the transport has been entered, and tune once all ranks have.
 */
int cc_engine_prepare(struct cc_engine *engine, unsigned int rank, unsigned int nranks);
void cc_engine_attach(struct cc_engine *engine);
void cc_engine_tune(struct cc_engine *engine, const char *forced_algorithm, bool deterministic);
void cc_engine_free(struct cc_engine *engine);

size_t cc_engine_private_bytes(const struct cc_engine *engine);

/* How rank @rank should wait, given what every rank found of its host. */
enum cc_patience cc_choose_patience(const struct cc_member *members, unsigned int nranks,
				    unsigned int rank);
const char *cc_patience_name(enum cc_patience patience);

#endif
