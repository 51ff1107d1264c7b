// SPDX-License-Identifier: GPL-2.0
/*
 * Several processes make seeded calls, valid and not. Each keeps one window that grants nothing and
 * guard pages round the rest, and these must never change.
 */
#include <limits.h>

#include "harness.h"

#define PROCESSES 4
#define STEPS 1500
#define SLOTS 8
#define ARENA_PAGES 24
#define GUARD_PAGES 2

struct player {
	struct member member;
	struct io_uring ring;
	uint64_t seed;
	char *arena;
	__u64 *handles; /* shared: SLOTS for each process, then each one's closed window */
	unsigned int in_flight;
	unsigned int successes;
};

PAIR_FIXTURE(random_calls);

static uint64_t below(struct player *player, uint64_t bound)
{
	return next_random(&player->seed) % bound;
}

static __u64 any_handle(struct player *player)
{
	unsigned int index = below(player, (uint64_t)PROCESSES * (SLOTS + 1));

	/* The owner of a closed window has every right to it. */
	if (index == PROCESSES * SLOTS + player->member.seat - 2)
		index = 0;
	return __atomic_load_n(&player->handles[index], __ATOMIC_RELAXED);
}

/* One time in four, spoils a word from @first on. */
static void *spoil(struct player *player, void *args, unsigned int first)
{
	static const __u32 values[] = { 0, 1, 3, 8, 255, 4096, INT_MAX, 1U << 31, UINT_MAX };
	__u32 *words = args;

	if (!below(player, 4))
		words[first + below(player, words[0] / 4 - first)] =
			values[below(player, ARRAY_SIZE(values))];
	return args;
}

static void judge(struct player *player, int result)
{
	static const int documented[] = { EINVAL, E2BIG,  EOPNOTSUPP, ENOENT,	  EACCES,
					  EFAULT, ESTALE, EIDRM,      EPIPE,	  ETIMEDOUT,
					  EBUSY,  EDQUOT, EISCONN,    ECONNRESET, EOVERFLOW };

	player->successes += result >= 0;
	for (size_t i = 0; result < 0 && i < ARRAY_SIZE(documented); i++)
		if (result == -documented[i])
			return;
	if (result < 0 || result > 1)
		fail_at(__FILE__, __LINE__, "a call returned %d", result);
}

static void replace_window(struct player *player)
{
	__u64 *slot = &player->handles[(player->member.seat - 2UL) * SLOTS + below(player, SLOTS)];
	size_t offset = below(player, ARENA_PAGES * PAGE);
	struct collcomm_register args = {
		sizeof(args),
		below(player, 2) ? ALL_RIGHTS | COLLCOMM_RIGHT_FOLLOW : below(player, 40),
		(uintptr_t)player->arena + offset,
		.length = below(player, ARENA_PAGES * PAGE - offset + 1)
	};
	int result = call(player->member.fd, COLLCOMM_IOC_REGISTER, &args);

	judge(player, result);
	if (!result)
		judge(player, deregister(&player->member, __atomic_exchange_n(slot, args.out_handle,
									      __ATOMIC_RELAXED)));
}

static void copy_something(struct player *player)
{
	struct collcomm_copy copy = { sizeof(copy),
				      COLLCOMM_COPY_RESUME | COLLCOMM_COPY_RING,
				      below(player, SEATS),
				      below(player, COLLCOMM_LIMIT_CONTEXTS),
				      .source = any_handle(player),
				      .timeout_ms = PATIENCE_MS };

	copy.source_offset = below(player, 2 * PAGE);
	copy.destination = any_handle(player);
	copy.destination_offset = below(player, 2 * PAGE);
	copy.length = below(player, 8 * PAGE);
	copy.bell = 4 * below(player, MEMORY_BYTES / 4);
	if (below(player, 2)) {
		judge(player, call(player->member.fd, COLLCOMM_IOC_COPY, spoil(player, &copy, 1)));
		return;
	}
	submit_copy(&player->ring, player->member.fd, spoil(player, &copy, 0), 0);
	if (++player->in_flight == 16)
		for (; player->in_flight; player->in_flight--)
			judge(player, reap(&player->ring, NULL));
}

static void access_something(struct player *player)
{
	static char buffer[16 * KIB];
	struct collcomm_access access = { sizeof(access), 0, any_handle(player),
					  .buffer = (uintptr_t)buffer };

	access.offset = below(player, 2 * PAGE);
	access.length = below(player, sizeof(buffer));
	judge(player, call(player->member.fd,
			   below(player, 2) ? COLLCOMM_IOC_READ : COLLCOMM_IOC_WRITE, &access));
}

static void map_something(struct player *player)
{
	size_t length = (1 + below(player, 6)) * PAGE;
	int protection = below(player, 2) ? READ_WRITE : PROT_READ;
	char *view = mmap(NULL, length, protection, below(player, 8) ? MAP_SHARED : MAP_PRIVATE,
			  player->member.fd, any_handle(player));

	judge(player, view == MAP_FAILED ? -errno : 0);
	if (view == MAP_FAILED)
		return;
	if (!mprotect(view, length, READ_WRITE))
		memset(view, 0x55, length);
	/* Some mappings outlive their windows. */
	if (below(player, 8))
		CHECK_OK(munmap(view, length));
}

static void call_something_else(struct player *player)
{
	struct collcomm_await await = { sizeof(await), 4 * below(player, 100), .target = 1 };
	struct collcomm_verify handle = { sizeof(handle), 0, any_handle(player) };
	struct collcomm_create create = { sizeof(create), .seats = 2, .memory_bytes = 1 };
	struct collcomm_wake wake = { sizeof(wake), below(player, SEATS + 1) };
	int fd = player->member.fd;

	judge(player, call(fd, COLLCOMM_IOC_VERIFY, spoil(player, &handle, 1)));
	if (!below(player, 8))
		judge(player, deregister(&player->member, handle.handle));
	judge(player, call(fd, COLLCOMM_IOC_WAIT, &await));
	judge(player, call(fd, COLLCOMM_IOC_ARM, spoil(player, &await, 1)));
	judge(player, call(fd, COLLCOMM_IOC_WAKE, &wake));
	judge(player, call(fd, COLLCOMM_IOC_CREATE, spoil(player, &create, 1)));
	CHECK_OK(madvise(player->arena + below(player, ARENA_PAGES) * PAGE, PAGE, MADV_DONTNEED));
}

static void play(const struct member *host, __u64 *handles, unsigned int number, uint64_t seed)
{
	static void (*const moves[])(struct player *) = { replace_window,   copy_something,
							  copy_something,   map_something,
							  access_something, call_something_else };
	const size_t guard = GUARD_PAGES * PAGE, arena = ARENA_PAGES * PAGE;
	char *memory = private_memory(arena + 2 * guard), *zeros = private_memory(guard);
	struct player player = { join_domain(host, 2 + number), .seed = seed + number,
				 .arena = memory + guard, .handles = handles };

	open_ring(&player.ring, 0);
	handles[PROCESSES * SLOTS + number] =
		register_window(&player.member, memory, guard, 0).handle;
	for (int step = 0; step < STEPS; step++)
		moves[below(&player, ARRAY_SIZE(moves))](&player);
	CHECK_OK(memcmp(memory, zeros, guard));
	CHECK_OK(memcmp(player.arena + arena, zeros, guard));
	CHECK(player.successes > STEPS / 4);
	CHECK(counter(&player.member, "engine-bytes") + counter(&player.member, "cpu-bytes") > 0);
	_exit(0);
}

TEST_F(random_calls, from_several_processes_reach_nothing_outside_their_rights)
{
	__u64 *handles = shared_memory(sizeof(*handles) * PROCESSES * (SLOTS + 1));
	const char *given = getenv("SEED");
	uint64_t seed = given ? strtoull(given, NULL, 10) : 1;
	long long pinned_before = host_pinned_pages();
	pid_t children[PROCESSES];

	for (int i = 0; i < PROCESSES * (SLOTS + 1); i++)
		handles[i] = 1ULL << 40;
	for (int i = 0; i < PROCESSES; i++) {
		children[i] = fork_child();
		if (!children[i])
			play(&self->owner, handles, i, seed * PROCESSES);
	}
	for (int i = 0; i < PROCESSES; i++) {
		int status;

		CHECK_EQ(children[i], waitpid(children[i], &status, 0));
		CHECK_EQ(0, status);
	}
	EVENTUALLY(host_pinned_pages() <= pinned_before);
}

TEST_HARNESS_MAIN
