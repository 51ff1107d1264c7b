/* SPDX-License-Identifier: MIT */
/* One rank's means of running plans: its counters, its plans, and where its peers' memory is. */
#ifndef CC_COMM_COMM_H
#define CC_COMM_COMM_H

#include <pthread.h>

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

struct cc_executor;
struct cc_link;
struct cc_trace;
struct cc_traced;

struct cc_comm {
	struct cc_transport transport;
	struct cc_member *self;
	struct cc_executor *executor;
	struct cc_link **links; /* by rank: see comm/link.h */
	const struct cc_kernels *kernels;
	struct cc_traced *traced; /* the operation whose tasks are recorded now, or NULL */
	uint32_t origin;
	uint32_t turn; /* of the call that is current or next; abort reads it */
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
	size_t offer_bytes; /* from this size, a message in a window is copied from there */
	struct cc_lent lent;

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
	uint8_t last_algorithm; /* see cc_algorithm_number() */

	struct cc_windows windows;
	uint32_t (*streamed)[2][CC_LANES + 1]; /* by rank: see comm/passage.h */
	struct cc_context *context;
	uint32_t *context_ranks; /* by rank */
	uint64_t id; /* the same on all ranks, and no other communicator's in the context */
	struct cc_comm *parent; /* while a subset is being made, which its failure ends */
	struct cc_trace *trace; /* of the last operation that had one */
	struct cc_cpus thread_cpus; /* empty: those of the thread that starts one */
	bool cross_memory;
	bool opened; /* init has ended */

};

/*
 * Set-up, in this order. Only the first allocates, and it needs no peer; free undoes it even after
 * a failure. Attach follows once the transport has been entered, and tune once all ranks have.
 */
int cc_comm_prepare(struct cc_comm *comm, unsigned int rank, unsigned int nranks);
void cc_comm_attach(struct cc_comm *comm);
void cc_comm_tune(struct cc_comm *comm);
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
