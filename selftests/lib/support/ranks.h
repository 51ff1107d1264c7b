/* SPDX-License-Identifier: GPL-2.0 */
/* Runs a function as the ranks of a job, in processes or threads of its own. */
#ifndef SUPPORT_RANKS_H
#define SUPPORT_RANKS_H

#include <collcomm.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/types.h>

#include "base/barrier.h"
#include "base/clock.h"
#include "base/util.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

/* An emulated guest says so. There and under a sanitizer, tests use fewer ranks and rounds. */
#define EMULATED (!!getenv("TEST_EMULATED"))
#define SCALED_DOWN (SANITIZED || EMULATED)

/* A hang fails the test, and long before the harness would end it. */
#define PATIENCE_MS 60000

#define MOST_TEST_RANKS 2048

/* All ranks see it. */
struct noticeboard {
	uint32_t arrivals;
	uint32_t flags[4];
	uint64_t time;
	pid_t pids[MOST_TEST_RANKS];
	uint64_t values[MOST_TEST_RANKS];
	char gathered[4096];
};

struct rank {
	int rank;
	int nranks;
	long arg;
	bool threads;
	struct collcomm_config config; /* with a fresh id, this rank's number and a timeout */
	struct collcomm_comm *comm; /* destroyed when the body returns, unless it is NULL */
	struct noticeboard *shared;
	unsigned int meetings;
};

struct job {
	void (*body)(struct rank *rank);
	int nranks;
	bool threads;
	long arg;
	bool no_init; /* the body makes its own communicator */
	uint64_t killed; /* a bit for each rank that must die of SIGKILL */
	bool may_survive; /* or that may */
	struct noticeboard *shared; /* NULL: a new one */
	int hosts; /* pretended ones, which take the ranks in turn; 0: TEST_HOSTS, or else 1 */
	bool in_blocks; /* each of those hosts has consecutive ranks instead */
};

/* Whether every rank ended as it should. */
bool run_ranks(struct job job);
#define ASSERT_RANKS(...) ASSERT_TRUE(run_ranks((struct job){ __VA_ARGS__ }))

/* Zeroed memory that forked children share. */
void *shared_alloc(size_t size);
/* Zeroed memory that the caller frees. It ends the rank if there is none. */
void *checked_calloc(size_t count, size_t size);

/* A barrier that does not use the library. */
void meet_all(struct rank *rank);
void raise_flag(struct rank *rank, int flag);
void await_flag(struct rank *rank, int flag);
/* Nor does this collcomm_exchange_fn, whose argument is the rank. It meets twice. */
int gather_on_board(const void *mine, void *all, size_t size, void *arg);

/* With SIGKILL, wherever it then is. Posts the time. */
void kill_self_after(struct rank *rank, uint64_t ns);

struct collcomm_stats stats_of(struct collcomm_comm *comm);
/* Whether this process may use /dev/collcomm. Then the jobs of run_ranks() must be on it. */
bool has_module(void);
bool spans_hosts(struct collcomm_comm *comm);
/* For oracle_fold_hosts(): each rank's host, or NULL if @comm is deterministic. Free it. */
int *hosts_of(struct collcomm_comm *comm);
bool is_on(struct collcomm_comm *comm, const char *transport);
/* As on AMD or not, and as if the caches had always been slow. The ranks need not agree. */
void force_handover(struct collcomm_comm *comm, bool hands_back);
int count_descriptors(void);
/* Mappings whose line in /proc/self/maps has @name in it. */
int count_mappings(const char *name);
void set_variable(const char *name, long value);

/* The harness's assertions work only in the test's own thread. These end a rank's process. */
__printf(3, 4) _Noreturn void fail_at(const char *file, int line, const char *format, ...);
void check_equal(const char *file, int line, const char *what, int64_t expected, int64_t seen);
void check_says(const char *file, int line, const char *words);

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_EQ(expected, seen) check_equal(__FILE__, __LINE__, #seen, expected, seen)
#define CHECK_OK(call) CHECK_EQ(0, call)
/* That the last error has these words in it. */
#define CHECK_SAYS(words) check_says(__FILE__, __LINE__, words)

#endif
