/* SPDX-License-Identifier: MIT */
/* One rank's means of running plans: its counters, its plans, and where its peers' memory is. */
#ifndef CC_COMM_COMM_H
#define CC_COMM_COMM_H

#include <pthread.h>

#include "plan/choice.h"
#include "reduce/reduce.h"
#include "comm/context.h"

#define CC_MAX_COUNT ((size_t)1 << 48)

enum cc_collective {
	CC_INIT = 1,
	CC_ALLREDUCE,
	CC_ALLREDUCE_QUANT,
	CC_WINDOW_REGISTER,
	CC_SPLIT,
	CC_BARRIER,
	CC_REDUCE_SCATTER,
	CC_REDUCE_SCATTERV,
	CC_ALLGATHER,
	CC_ALLGATHERV,
	CC_BROADCAST,
	CC_REDUCE,
	CC_GATHER,
	CC_SCATTER,
	CC_ALLTOALL,
	CC_ALLTOALLV,
	CC_GATHERV,
	CC_SCATTERV,
	CC_SCAN,
	CC_EXSCAN,
	CC_COLLECTIVES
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
	/* In a zero-copy call, the blocks of its buffers that this rank works on. */
	char *block[2];
};

#define CC_HANDOVER_SIZES 6

/* What has been learnt of one kind of copy: see comm/handover.h. It starts as zeros. */
struct cc_handovers {
	struct cc_handover {
		uint16_t streamed_ps; /* for a byte */
		uint16_t spell;
		uint16_t to_stream; /* pieces */
		uint16_t untimed;
	} by_size[CC_HANDOVER_SIZES];
};

/* What only some calls need of a peer, kept out of the lines that all touch. */
struct cc_peer_extras {
	size_t block_offset; /* in an uneven call: of this rank's block in its input */
	struct cc_pinned pinned[2]; /* round its buffers */
	/* By notice board: the last comparison of its scales with this rank's. */
	struct cc_likeness {
		uint64_t versions; /* their sum, since both only rise */
		uint32_t count;
		bool equal;
	} scales[2];
};

/* One block of this rank's buffers, or the part of it that the current run covers. */
struct cc_block {
	char *start;
	size_t count;
};

struct cc_windows {
	TAILQ_HEAD(, cc_window) list; /* oldest first, so that all ranks find the same */
	struct cc_window **slots; /* NULL before the first */
	unsigned int count;
	uint64_t registrations;
	pthread_mutex_t lock; /* see cc_windows_lock() */
	bool is_relayed;
	LIST_ENTRY(cc_comm) relayed; /* among those that the relay worker serves */
};

/* See comm/lending.h. */
struct cc_lent {
	unsigned int nthreads;
	collcomm_parallel_for_fn parallel_for;
	void *parallel_arg;
	collcomm_idle_fn idle;
	void *idle_arg;
};

struct cc_link;
struct cc_trace;
struct cc_traced;
struct cc_wide;

struct cc_comm {
	struct cc_transport transport;
	struct cc_member *self;
	struct cc_peer *peers; /* by rank, this one included */
	struct cc_link **links; /* by rank: see comm/link.h */
	struct cc_wide *wide; /* NULL: all calls go through the slots */
	const struct cc_kernels *kernels;
	struct cc_traced *traced; /* the operation whose tasks are recorded now, or NULL */
	uint32_t origin;
	uint32_t stamp; /* of the exchange of headers that is current or next; abort reads it */
	uint32_t turn; /* of the call that is current or next */
	uint64_t failure; /* the first that this rank returned, from any thread */
	int timeout_ms; /* for calls to come: a queued one has its own */
	int setup_timeout_ms; /* of the init, registration or split that is under way */
	enum cc_patience patience;
	uint32_t probes_seen;
	uint64_t last_probe;
	size_t far_bytes; /* from this size a call's buffers are not in the core's own cache */
	size_t streaming_bytes; /* and from this one results bypass the caches */
	bool hands_back; /* see cc_take_and_hand_back() */
	bool memcpy_goes_far; /* faster than a loop that prefetches */
	bool slots_touched;
	bool swapped[CC_MAX_PLANES];
	struct cc_shape last_shape; /* that was not fused */
	unsigned int notice; /* which of its two boards this rank wrote last */

	struct cc_lent lent;

	/* Room for one task's operands. */
	const void **sources;
	void **destinations;
	const struct cc_scales **scales;

	/* Any thread may read these. */
	uint64_t calls;
	uint64_t staged_bytes;
	uint64_t peer_bytes;
	uint64_t sleeps;
	uint64_t stored_bytes;
	uint64_t written_bytes;
	uint64_t relayed_bytes;
	uint64_t sent_bytes;
	uint64_t engine_bytes;
	uint64_t engine_copies;
	uint64_t link_private_bytes;
	uint64_t link_shared_bytes;
	const struct cc_algorithm *last_algorithm;

	struct cc_block *blocks[2]; /* by side */
	struct cc_peer_extras *extras;
	struct cc_copy *copies; /* room for those of one slice */
	struct cc_handovers staging;
	struct cc_windows windows;
	uint32_t (*streamed)[2][CC_MAX_PLANES + 1]; /* by rank: see comm/passage.h */
	struct cc_context *context;
	uint32_t *context_ranks; /* by rank */
	uint64_t id; /* the same on all ranks, and no other communicator's in the context */
	struct cc_comm *parent; /* while a subset is being made, which its failure ends */
	struct cc_trace *trace; /* of the last operation that had one */
	struct cc_cpus thread_cpus; /* empty: those of the thread that starts one */
	bool cross_memory;
	bool forced; /* AllReduce's algorithm is, to one of the slots' */
	bool opened; /* init has ended */

	struct cc_table table;
	struct cc_plan plans[CC_ALGORITHMS]; /* AllReduce's */
	struct cc_plan other_plan; /* the last that another pattern needed */
	struct cc_workload workloads[CC_ALGORITHMS];
};

/*
 * Set-up, in this order. Only the first allocates, and it needs no peer; free undoes it even after
 * a failure. Attach follows once the transport has been entered, and tune once all ranks have.
 */
int cc_comm_prepare(struct cc_comm *comm, unsigned int rank, unsigned int nranks);
void cc_comm_attach(struct cc_comm *comm);
void cc_comm_tune(struct cc_comm *comm, const char *forced_algorithm, bool deterministic);
void cc_comm_release(struct cc_comm *comm);

static inline struct cc_locality cc_locality_of(const struct cc_comm *comm, unsigned int rank)
{
	return comm->context->ranks[comm->context_ranks[rank]].locality;
}

/* An id that is not 0, for what is numbered @number within @id. */
uint64_t cc_derive_id(uint64_t id, uint64_t number);

/* The number of the call that is current or next, from 1, with init. */
static inline uint64_t cc_call_count(const struct cc_comm *comm)
{
	return 1 + comm->opened + comm->calls;
}

size_t cc_comm_private_bytes(const struct cc_comm *comm);

/* How rank @rank should wait, given what every rank found of its host. */
enum cc_patience cc_choose_patience(const struct cc_member *members, unsigned int nranks,
				    unsigned int rank);
const char *cc_patience_name(enum cc_patience patience);

#endif
