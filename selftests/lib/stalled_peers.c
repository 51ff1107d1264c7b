// SPDX-License-Identifier: GPL-2.0
/* A peer is stopped in the middle of a write, and goes on after the owner has its memory back. */
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "support/harness.h"
#include "support/one_sided.h"
#include "support/sandbox.h"
#include "support/threads.h"

#define BYTES (512 * CC_KIB)
#define OWNER 0
#define WRITER 1

enum {
	TRAP_IS_SET,
	WRITER_IS_DONE,
};

enum variation {
	ALLOCATED = 1 << 0,
	DESTROYS = 1 << 1,
	SMALL_PUT = 1 << 2,
	QUEUED = 1 << 3,
	VARIATIONS = 1 << 4,
};

static char *trap;
static size_t trap_bytes;
static bool stops_before_system_call;

static void stop_and_go_on(int signal)
{
	raise(SIGSTOP);
	mprotect(trap, trap_bytes, PROT_READ | PROT_WRITE);
}

/* The process stops when it first touches these pages. */
static void set_trap(char *pages, size_t bytes)
{
	trap = pages;
	trap_bytes = bytes;
	CHECK_OK(sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = stop_and_go_on }, NULL));
	CHECK_OK(mprotect(trap, bytes, PROT_NONE));
}

/* It would be off if the tests ran under a seccomp filter. */
static void __attribute__((constructor)) allow_cross_memory(void)
{
	set_variable("COLLCOMM_CROSS_MEMORY", 1);
}

/* It takes the place of libc's. */
ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long nlocal,
			  const struct iovec *remote, unsigned long nremote, unsigned long flags)
{
	if (stops_before_system_call) {
		stops_before_system_call = false;
		stop_and_go_on(0);
	}
	return syscall(SYS_process_vm_writev, pid, local, nlocal, remote, nremote, flags);
}

static void await_stop(struct rank *rank)
{
	EVENTUALLY(thread_state(rank->shared->pids[WRITER]) == 'T');
}

static void resume_writer(struct rank *rank)
{
	CHECK_OK(kill(rank->shared->pids[WRITER], SIGCONT));
	await_flag(rank, WRITER_IS_DONE);
}

/* Its result is 0 or an error, since it cannot know how much it has written. */
static void put_and_stall(struct rank *rank, struct area area)
{
	size_t bytes = rank->arg & SMALL_PUT ? 64 : BYTES - 4096;
	char *source = map_zeros(2 * BYTES), *from = source + BYTES - bytes / 2;

	fill_bytes(source, 2 * BYTES, 1);
	set_trap(source + BYTES, BYTES);
	stops_before_system_call = true;
	PUT_SIGNAL(rank->comm, from, bytes, OWNER, area.window, 4096);
	raise_flag(rank, WRITER_IS_DONE);
}

static void take_back_from_put(struct rank *rank)
{
	struct area area = open_area(rank->comm, BYTES, rank->arg & ALLOCATED);
	struct collcomm_stream *stream = NULL;

	if (rank->rank == WRITER)
		return put_and_stall(rank, area);
	fill_bytes(area.memory, 4096, 3);
	await_stop(rank);
	if (rank->arg & QUEUED) {
		stream = new_stream();
		CHECK_OK(await_signal(rank->comm, WRITER, 0, stream));
	}
	if (rank->arg & DESTROYS) {
		CHECK_OK(collcomm_destroy(rank->comm));
		rank->comm = NULL;
	} else {
		CHECK_OK(collcomm_window_deregister(rank->comm, area.window));
	}
	fill_bytes(area.memory + 4096, BYTES - 4096, 2);
	resume_writer(rank);
	CHECK(has_bytes(area.memory, 4096, 3));
	CHECK(has_bytes(area.memory + 4096, BYTES - 4096, 2));
	if (rank->comm) {
		CHECK_EQ(-ECONNRESET, stream ? finish_stream(stream) :
					       await_signal(rank->comm, WRITER, 0, NULL));
		CHECK_SAYS("rank 1 stalled in a put");
	}
	if (area.allocated)
		CHECK_OK(collcomm_mem_free(area.memory));
}

TEST(a_stopped_put_writes_nothing_after_deregistering_or_destroying)
{
	for (int variation = 0; variation < VARIATIONS; variation++)
		if ((variation & (QUEUED | DESTROYS)) != (QUEUED | DESTROYS) &&
		    (!SANITIZED || variation < SMALL_PUT))
			ASSERT_RANKS(take_back_from_put, 2, .arg = variation, .hosts = 1);
}

static void *count_up(void *counter)
{
	uint64_t *words = counter, own = 0;

	while (!READ_ONCE(words[1])) {
		CHECK_EQ(own, READ_ONCE(words[0]));
		WRITE_ONCE(words[0], ++own);
	}
	return NULL;
}

static void neighbour_is_busy(struct rank *rank)
{
	struct area area = { .size = BYTES, .allocated = true };
	uint64_t *words;
	pthread_t thread;

	/* The put begins in the page that holds the words. */
	CHECK_OK(collcomm_mem_alloc((void **)&area.memory, 2 * BYTES));
	words = (uint64_t *)(area.memory + 4096);
	CHECK_OK(collcomm_window_register(rank->comm, area.memory + 64, BYTES, &area.window, 0));
	if (rank->rank == WRITER)
		return put_and_stall(rank, area);
	CHECK_OK(pthread_create(&thread, NULL, count_up, words));
	await_stop(rank);
	CHECK_OK(collcomm_window_deregister(rank->comm, area.window));
	resume_writer(rank);
	WRITE_ONCE(words[1], 1);
	CHECK_OK(pthread_join(thread, NULL));
}

TEST(cutting_a_peer_off_loses_no_store_of_another_thread)
{
	ASSERT_RANKS(neighbour_is_busy, 2, .hosts = 1);
}

static void check_put_arrives(struct rank *rank, struct collcomm_comm *comm, char *memory,
			      struct collcomm_window *window)
{
	if (rank->rank == WRITER) {
		CHECK_OK(PUT_SIGNAL(comm, "arrived", 8, OWNER, window, BYTES / 2));
	} else {
		CHECK_OK(await_signal(comm, WRITER, 0, NULL));
		CHECK_OK(strcmp(memory + BYTES / 2, "arrived"));
	}
	meet_all(rank);
}

static void memory_has_other_windows(struct rank *rank)
{
	struct collcomm_comm *same = duplicate(rank->comm), *beside = duplicate(rank->comm);
	struct collcomm_window *on_same, *on_beside, *again;
	struct area area = { .size = BYTES, .allocated = true };

	CHECK_OK(collcomm_mem_alloc((void **)&area.memory, 2 * BYTES));
	CHECK_OK(collcomm_window_register(rank->comm, area.memory, BYTES, &area.window, 0));
	CHECK_OK(collcomm_window_register(same, area.memory, BYTES, &on_same, 0));
	CHECK_OK(collcomm_window_register(beside, area.memory + BYTES, BYTES, &on_beside, 0));
	if (rank->rank == WRITER) {
		put_and_stall(rank, area);
		stops_before_system_call = false;
	} else {
		await_stop(rank);
		CHECK_OK(collcomm_window_deregister(rank->comm, area.window));
		resume_writer(rank);
	}
	CHECK_EQ(-EIO, PUT_SIGNAL(same, "lost", 4, OWNER, on_same));
	CHECK_SAYS("another communicator");
	check_put_arrives(rank, beside, area.memory + BYTES, on_beside);
	CHECK_OK(collcomm_window_register(beside, area.memory, BYTES, &again, 0));
	check_put_arrives(rank, beside, area.memory, again);
	CHECK_OK(collcomm_destroy(same));
	CHECK_OK(collcomm_destroy(beside));
}

TEST(other_windows_on_the_memory_work_or_fail_and_it_can_be_registered_again)
{
	ASSERT_RANKS(memory_has_other_windows, 2, .hosts = 1);
}

#define SUM_BYTES (EMULATED ? 2 * CC_MIB : 32 * CC_MIB)

static struct area input;

/* The writer has offered its buffers by now. */
static void trap_input(void *rank)
{
	if (!trap)
		set_trap(input.memory + SUM_BYTES / 2, SUM_BYTES / 2);
	raise_flag(rank, TRAP_IS_SET);
}

static int sum(struct rank *rank, struct area output, struct collcomm_stream *stream)
{
	return collcomm_allreduce(input.memory, output.memory, SUM_BYTES, COLLCOMM_UINT8,
				  COLLCOMM_SUM, rank->comm, stream);
}

static void *abort_once_stopped(void *arg)
{
	struct rank *rank = arg;

	await_stop(rank);
	CHECK_OK(collcomm_abort(rank->comm));
	return NULL;
}

static void take_back_from_collective(struct rank *rank)
{
	struct collcomm_stream *stream = NULL;
	struct area output;
	pthread_t thread;

	input = open_area(rank->comm, SUM_BYTES, true);
	output = open_area(rank->comm, SUM_BYTES, rank->arg & ALLOCATED);
	fill_bytes(input.memory, SUM_BYTES, rank->rank);
	CHECK_OK(sum(rank, output, NULL));
	CHECK_OK(strcmp(stats_of(rank->comm).path, "zero-copy"));
	meet_all(rank);
	if (rank->rank == WRITER) {
		CHECK_OK(collcomm_set_idle_hook(rank->comm, trap_input, rank));
		CHECK_EQ(-ECANCELED, sum(rank, output, NULL));
		return raise_flag(rank, WRITER_IS_DONE);
	}
	await_flag(rank, TRAP_IS_SET);
	CHECK_OK(pthread_create(&thread, NULL, abort_once_stopped, rank));
	stream = rank->arg & QUEUED ? new_stream() : NULL;
	CHECK_EQ(-ECANCELED, sum(rank, output, stream) ?: finish_stream(stream));
	CHECK_OK(pthread_join(thread, NULL));
	memset(output.memory, 0, SUM_BYTES);
	resume_writer(rank);
	CHECK(is_zero(output.memory, SUM_BYTES));
}

TEST(a_stopped_rank_writes_nothing_after_its_peers_collective_has_failed)
{
	setenv("COLLCOMM_ALGORITHM", "two-shot", 1);
	ASSERT_RANKS(take_back_from_collective, 2, .arg = ALLOCATED, .hosts = 1);
	ASSERT_RANKS(take_back_from_collective, 2, .arg = has_module() ? 0 : ALLOCATED | QUEUED,
		     .hosts = 1);
}

TEST_HARNESS_MAIN
