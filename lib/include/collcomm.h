/* SPDX-License-Identifier: MIT */
/* collcomm: collective communication for Linux CPU hosts. */
#ifndef COLLCOMM_H
#define COLLCOMM_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: Errors
 *
 * Every function that returns an int returns 0 (or the value asked for) or a negative errno.
 *
 * ``-EINVAL``
 *   A bad argument or setting. The communicator stays usable, but a refused collective still
 *   takes its turn: peers that did not refuse it get ``-EPROTO``.
 * ``-EPROTO``
 *   The ranks disagree about a call (collective, count, type, operation) or a setting.
 * ``-ECONNRESET``
 *   A peer is gone without having done its part. A call that returned 0 has done its part, so a
 *   rank may exit right after its last one.
 * ``-ETIMEDOUT``
 *   A peer did not arrive in time.
 * ``-ECANCELED``
 *   Some rank called collcomm_abort().
 * others
 *   ``-ENOMEM``, ``-EMFILE``, ``-ENODEV``..., which the peers also learn of.
 *
 * Any but the first ends the communicator: later calls fail the same way at once.
 * The ``-EBUSY`` of collcomm_mem_free() ends nothing.
 */

/**
 * DOC: Threads and buffers
 *
 * One thread at a time uses a communicator, except for collcomm_abort(), collcomm_status(),
 * collcomm_rank() and collcomm_size(). Its collectives run in the order of their calls.
 *
 * Structs and strings are copied at the call. Data may be read until the operation completes.
 * Once a collective has completed, well or badly, nothing writes its buffers again; but after a
 * failure a stalled peer may still write into a window.
 */

#define COLLCOMM_VERSION_MAJOR 0
#define COLLCOMM_VERSION_MINOR 1
#define COLLCOMM_VERSION_PATCH 0

struct collcomm_comm;
struct collcomm_stream;
struct collcomm_window;

enum collcomm_dtype {
	COLLCOMM_INT8 = 0,
	COLLCOMM_UINT8 = 1,
	COLLCOMM_INT16 = 2,
	COLLCOMM_UINT16 = 3,
	COLLCOMM_INT32 = 4,
	COLLCOMM_UINT32 = 5,
	COLLCOMM_INT64 = 6,
	COLLCOMM_UINT64 = 7,
	COLLCOMM_FLOAT16 = 8,
	COLLCOMM_BFLOAT16 = 9,
	COLLCOMM_FLOAT32 = 10,
	COLLCOMM_FLOAT64 = 11,
};

enum collcomm_op {
	COLLCOMM_SUM = 0,
	COLLCOMM_PROD = 1,
	COLLCOMM_MAX = 2,
	COLLCOMM_MIN = 3,
	/* Floating-point types only. */
	COLLCOMM_AVG = 4,
	/* Integer types only. */
	COLLCOMM_BAND = 5,
	COLLCOMM_BOR = 6,
	COLLCOMM_BXOR = 7,
};

/**
 * collcomm_version() - The version of the library that is loaded
 *
 * Return: major * 10000 + minor * 100 + patch.
 */
int collcomm_version(void);

/**
 * collcomm_last_error() - Explain the last failure returned to this thread
 *
 * Return: a sentence that says what failed, on which rank, and what to do; empty before the first
 * failure. It is valid until this thread's next call into the library.
 */
const char *collcomm_last_error(void);

/**
 * struct collcomm_id - What lets the ranks of one job find each other
 * @text: printable and NUL-terminated. It is the job's secret.
 */
struct collcomm_id {
	char text[256];
};

/**
 * collcomm_id_create() - Make an id, to be handed to all ranks by any means
 * @id: receives it
 * @address: NULL, for a job on this host. Any other is ``-EOPNOTSUPP`` in this version.
 *
 * It holds no resource, so any process can make it, and it can be used again.
 *
 * Return: 0 or a negative errno.
 */
int collcomm_id_create(struct collcomm_id *id, const char *address);

/**
 * typedef collcomm_exchange_fn - An allgather that the caller already has
 * @mine: this rank's @size bytes
 * @all: receives every rank's, in rank order
 * @size: the same on all ranks
 * @arg: &collcomm_config.exchange_arg
 *
 * It runs only inside collcomm_init(), equally often on every rank.
 *
 * Return: 0, or anything else to fail collcomm_init(): a negative errno is passed on.
 */
typedef int (*collcomm_exchange_fn)(const void *mine, void *all, size_t size, void *arg);

#define COLLCOMM_DEFAULT INT_MIN

/**
 * struct collcomm_config - How to make a communicator
 * @size: of this struct. Fields past it take their defaults; unknown bytes that are not zero
 *        are ``-E2BIG``.
 * @rank: 0 to @nranks - 1
 * @nranks: 1 to 256
 * @root: the rank that the others meet at [0]
 * @deterministic: 1 for the same bits at any count and placement, whatever algorithm is forced [0]
 * @timeout_ms: how long to wait for a peer that lives but does not come; -1: no limit [600000]
 * @reserved: 0
 * @domain: tells apart communicators that start at the same time; at most 1024 bytes
 * @transports: those allowed, separated by commas ["kmod,shm,verbs,tcp"]
 * @secret: tells this job from others that have no id; at most 1024 bytes
 * @id: meet by this id
 * @address: the root's "host:port"; ``-EOPNOTSUPP`` in this version
 * @rank_table: the path of an HCCL rank table; ``-EOPNOTSUPP`` in this version
 * @exchange: meet through this allgather
 * @exchange_arg: passed to @exchange
 *
 * Start from %COLLCOMM_CONFIG_INIT. A field left at %COLLCOMM_DEFAULT or NULL comes from its
 * ``COLLCOMM_*`` variable, then from the launcher. Set at most one of @id, @address, @rank_table
 * and @exchange; with none, the ranks meet the launcher's way, or else on this host.
 */
struct collcomm_config {
	size_t size;
	int rank;
	int nranks;
	int root;
	int deterministic;
	int timeout_ms;
	int reserved;
	const char *domain;
	const char *transports;
	const char *secret;
	const struct collcomm_id *id;
	const char *address;
	const char *rank_table;
	collcomm_exchange_fn exchange;
	void *exchange_arg;
};

/* clang-format off */
#define COLLCOMM_CONFIG_INIT							\
	{ sizeof(struct collcomm_config), COLLCOMM_DEFAULT, COLLCOMM_DEFAULT,	\
	  COLLCOMM_DEFAULT, COLLCOMM_DEFAULT, COLLCOMM_DEFAULT, 0,		\
	  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL }
/* clang-format on */

/**
 * collcomm_init() - Join a communicator, and wait for its other ranks
 * @comm: receives the communicator; NULL after a failure
 * @config: may be NULL
 *
 * A process started with no launcher is a communicator of one. A forked child cannot use its
 * parent's communicators, but may destroy them and make its own.
 *
 * Return: 0 or a negative errno.
 */
int collcomm_init(struct collcomm_comm **comm, const struct collcomm_config *config);

/**
 * collcomm_init_all() - Make all ranks of a communicator in this process
 * @comms: receives them in rank order, for a thread each
 * @nranks: 1 to 256
 * @config: may be NULL. Its rank, number of ranks and way to meet are not used.
 *
 * Return: 0 or a negative errno.
 */
int collcomm_init_all(struct collcomm_comm **comms, int nranks,
		      const struct collcomm_config *config);

/**
 * collcomm_abort() - End what is pending on every rank with ``-ECANCELED``
 * @comm: the communicator. Nothing is freed.
 *
 * Return: 0 or ``-EINVAL``.
 */
int collcomm_abort(struct collcomm_comm *comm);

/**
 * collcomm_destroy() - Free a communicator and its windows
 * @comm: may be NULL
 *
 * It needs no peer. Peers that still wait for this rank get ``-ECONNRESET``.
 *
 * Return: 0.
 */
int collcomm_destroy(struct collcomm_comm *comm);

/**
 * collcomm_status() - Ask whether a communicator still works
 * @comm: the communicator
 *
 * Return: 0, or the error that ended it.
 */
int collcomm_status(struct collcomm_comm *comm);

/**
 * collcomm_set_timeout() - Change how long later calls wait for a peer
 * @comm: the communicator
 * @timeout_ms: milliseconds; -1 for no limit
 *
 * Return: 0 or ``-EINVAL``.
 */
int collcomm_set_timeout(struct collcomm_comm *comm, int timeout_ms);

/**
 * collcomm_rank() - This rank's number
 * @comm: the communicator
 *
 * Return: the rank, or ``-EINVAL``.
 */
int collcomm_rank(const struct collcomm_comm *comm);

/**
 * collcomm_size() - The number of ranks
 * @comm: the communicator
 *
 * Return: the number, or ``-EINVAL``.
 */
int collcomm_size(const struct collcomm_comm *comm);

/**
 * struct collcomm_stats - What one rank has done and what it holds
 * @size: set by the caller to the size of this struct; no more is written
 * @calls: collectives made or refused, registrations included
 * @staged_bytes: data that this rank wrote to staging memory
 * @peer_bytes: data that it read from peers, or wrote into their windows
 * @sleeps: how often it went to sleep while waiting
 * @shared_bytes: its share of the communicator's shared memory, at most
 * @private_bytes: its heap memory, without windows
 * @algorithm: of its last AllReduce, such as "two-shot"; "" before the first
 * @path: how that one's data moved: "fused", "staged" or "zero-copy"; "" before the first
 * @isa: the instruction set of its arithmetic, such as "avx512"
 * @transport: what joins it to its peers: "kmod" or "shm"
 * @waiting: "spin" on a CPU of its own, "yield" on a shared one, "sleep" under a CPU quota
 * @pinned_bytes: what it has pinned through the module now: windows, and reused buffers
 * @pins: how often it has pinned something
 *
 * The strings are constants of the library.
 */
struct collcomm_stats {
	size_t size;
	uint64_t calls;
	uint64_t staged_bytes;
	uint64_t peer_bytes;
	uint64_t sleeps;
	uint64_t shared_bytes;
	uint64_t private_bytes;
	const char *algorithm;
	const char *path;
	const char *isa;
	const char *transport;
	const char *waiting;
	uint64_t pinned_bytes;
	uint64_t pins;
};

/**
 * collcomm_get_stats() - Read a rank's counters
 * @comm: the communicator
 * @stats: with its size set
 *
 * Return: 0 or ``-EINVAL``.
 */
int collcomm_get_stats(const struct collcomm_comm *comm, struct collcomm_stats *stats);

/**
 * collcomm_allreduce() - Combine every rank's elements, and give all ranks the result
 * @send: this rank's elements, at any address aligned for one
 * @recv: receives the result. Either equal to @send, or clear of it.
 * @count: elements, up to 2^48. With 0 the buffers may be NULL.
 * @dtype: their type
 * @op: how to combine them
 * @comm: the communicator
 * @stream: NULL: the call runs in the calling thread and has completed on return
 *
 * Every rank receives the same bits.
 *
 * Return: 0 or a negative errno.
 */
int collcomm_allreduce(const void *send, void *recv, size_t count, enum collcomm_dtype dtype,
		       enum collcomm_op op, struct collcomm_comm *comm,
		       struct collcomm_stream *stream);

/**
 * struct collcomm_quant - What one rank's int8 values stand for
 * @scale: @channels values of @dtype
 * @offset: one value of @dtype; NULL: 0
 * @channels: 1 (per tensor) or the tensor's last dimension (per channel). It divides the count.
 * @dtype: of @scale, @offset and the result: float16, bfloat16 or float32
 * @flags: 0
 *
 * All ranks give the same @channels and @dtype; each has its own scales and offset.
 */
struct collcomm_quant {
	const void *scale;
	const void *offset;
	size_t channels;
	enum collcomm_dtype dtype;
	unsigned int flags;
};

/**
 * collcomm_allreduce_quant() - Sum quantized tensors: int8 travels, floats come out
 * @send: this rank's values
 * @recv: receives the sum over ranks of ``(send[i] + offset) * scale[i % channels]``. It must be
 *        clear of @send and of the scales.
 * @count: elements, up to 2^48. With 0 the buffers may be NULL.
 * @quant: this rank's scales and offset
 * @comm: the communicator
 * @stream: NULL
 *
 * Return: 0 or a negative errno.
 */
int collcomm_allreduce_quant(const int8_t *send, void *recv, size_t count,
			     const struct collcomm_quant *quant, struct collcomm_comm *comm,
			     struct collcomm_stream *stream);

/**
 * collcomm_mem_alloc() - Allocate memory that peers on this host can map
 * @ptr: receives zeroed, page-aligned memory; NULL if @size is 0
 * @size: bytes, up to the host's memory and swap
 *
 * Each allocation holds one descriptor. A forked child shares the memory.
 *
 * Return: 0 or a negative errno.
 */
int collcomm_mem_alloc(void **ptr, size_t size);

/**
 * collcomm_mem_free() - Free memory from collcomm_mem_alloc()
 * @ptr: as it was returned, or NULL
 *
 * Return: 0; ``-EBUSY`` while any part is registered; ``-EINVAL`` for any other pointer.
 */
int collcomm_mem_free(void *ptr);

/* A hint: collectives use equal offsets on all ranks. */
#define COLLCOMM_WINDOW_SYMMETRIC 1u

/**
 * collcomm_window_register() - Let peers reach a buffer
 * @comm: the communicator, which holds at most 4096 windows
 * @buf: any writable memory. Peers in other processes reach it if it is from collcomm_mem_alloc(),
 *       or if the kernel module can pin it; they can then access all of its first and last pages.
 * @size: bytes. It may differ by rank or be 0, and windows may overlap.
 * @window: receives the handle
 * @flags: 0 or %COLLCOMM_WINDOW_SYMMETRIC
 *
 * Registering is collective, and fails on all ranks or none. A large AllReduce stages nothing when
 * all ranks' inputs lie in one window that all reach, and their outputs do too.
 *
 * Return: 0 or a negative errno.
 */
int collcomm_window_register(struct collcomm_comm *comm, void *buf, size_t size,
			     struct collcomm_window **window, unsigned int flags);

/**
 * collcomm_window_deregister() - Drop a window on this rank
 * @comm: the communicator, working or not
 * @window: from collcomm_window_register() on @comm
 *
 * It needs no peer.
 *
 * Return: 0 or ``-EINVAL``.
 */
int collcomm_window_deregister(struct collcomm_comm *comm, struct collcomm_window *window);

#ifdef __cplusplus
}
#endif
#endif
