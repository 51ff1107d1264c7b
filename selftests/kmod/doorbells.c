// SPDX-License-Identifier: GPL-2.0
/* Waiting for doorbells: by ioctl, by poll() and by io_uring. */
#include <poll.h>
#include <sys/time.h>

#include "harness.h"

#define LONG (PATIENCE_MS * MSEC)

PAIR_FIXTURE(doorbells);

static int arm(const struct member *member, unsigned int bell, uint32_t target)
{
	return CALL(member->fd, ARM, collcomm_await, .bell = 4 * bell, .target = target,
		    .departures = member->status->departures);
}

static int poll_for(int fd, int ms)
{
	struct pollfd watched = { fd, POLLIN, 0 };

	CHECK(poll(&watched, 1, ms) >= 0);
	return watched.revents;
}

/* A member in seat 2 that waits for this process to sleep, and then rings it or dies. */
static pid_t start_ringer(const struct member *sleeper, bool dies)
{
	pid_t parent = getpid(), child = fork_child();

	if (!child) {
		struct member ringer = join_domain(sleeper, 2);

		EVENTUALLY(read_bell(&ringer, 1));
		await_sleeping(parent);
		if (dies)
			raise(SIGKILL);
		ring(&ringer, 0, 1, sleeper->seat);
		pause();
	}
	EVENTUALLY(sleeper->status->seats[2]);
	return child;
}

TEST_F(doorbells, a_doorbell_is_compared_by_signed_difference)
{
	const unsigned int last = MEMORY_BYTES / 4 - 1;

	ring(&self->peer, last, UINT32_MAX, 0);
	CHECK_OK(wait_for(&self->owner, last, UINT32_MAX, 0));
	CHECK_OK(wait_for(&self->owner, last, 1U << 31, 0));
	CHECK_EQ(-ETIMEDOUT, wait_for(&self->owner, last, 0, 0));
	ring(&self->peer, last, 1, 0);
	CHECK_OK(wait_for(&self->owner, last, UINT32_MAX, COLLCOMM_NO_TIMEOUT));
	CHECK_EQ(-EINVAL, wait_for(&self->owner, last + 1, 0, 0));
	CHECK_EQ(-EINVAL, arm(&self->owner, last + 1, 0));
	CHECK_EQ(-EINVAL, CALL(self->owner.fd, WAIT, collcomm_await, .bell = 2));
	CHECK_EQ(-EINVAL, CALL(self->owner.fd, ARM, collcomm_await, .timeout_ns = 1));
	CHECK_EQ(-EINVAL, CALL(self->owner.fd, WAKE, collcomm_wake, .seat = SEATS));
}

TEST_F(doorbells, a_wait_lasts_its_timeout)
{
	uint64_t start = now();

	CHECK_EQ(-ETIMEDOUT, wait_for(&self->owner, 0, 1, 100 * MSEC));
	CHECK(now() - start >= 100 * MSEC);
}

TEST_F(doorbells, a_sleeper_is_woken)
{
	pid_t ringer = start_ringer(&self->owner, false);

	self->owner.bells[1] = 1;
	CHECK_OK(wait_for(&self->owner, 0, 1, COLLCOMM_NO_TIMEOUT));
	CHECK_EQ(1, counter(&self->owner, "waits"));
	kill_and_reap(ringer);
}

static void *wait_for_first_ring(void *member)
{
	CHECK_OK(wait_for(member, 0, 1, COLLCOMM_NO_TIMEOUT));
	return NULL;
}

TEST_F(doorbells, one_wake_reaches_every_thread_that_waits)
{
	pthread_t threads[4];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		CHECK_OK(pthread_create(&threads[i], NULL, wait_for_first_ring, &self->owner));
	EVENTUALLY(counter(&self->owner, "waits") == ARRAY_SIZE(threads));
	nap_ms(50);
	ring(&self->peer, 0, 1, 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		CHECK_OK(pthread_join(threads[i], NULL));
}

TEST_F(doorbells, a_death_ends_a_wait_but_a_ring_takes_precedence)
{
	pid_t ringer = start_ringer(&self->owner, true);

	self->owner.bells[1] = 1;
	CHECK_EQ(-ECONNRESET, CALL(self->owner.fd, WAIT, collcomm_await, 0, 1, 0, LONG));
	CHECK_EQ(COLLCOMM_SEAT_LEFT, self->owner.status->seats[2]);
	CHECK_EQ(SIGKILL, wait_status(ringer));
	CHECK_OK(CALL(self->owner.fd, WAIT, collcomm_await, 4, 1, 0, LONG));
	CHECK_EQ(-ETIMEDOUT, wait_for(&self->owner, 0, 1, MSEC));
}

static int nsignals;

static void count_signal(int number)
{
	__atomic_fetch_add(&nsignals, 1, __ATOMIC_RELAXED);
}

TEST_F(doorbells, a_signal_ends_a_wait_or_restarts_it_for_the_time_left)
{
	struct collcomm_await await = { sizeof(await), .target = 1, .timeout_ns = LONG };
	struct itimerval often = { { 0, 20000 }, { 0, 20000 } };
	struct sigaction action = { .sa_handler = count_signal };

	CHECK_OK(sigaction(SIGALRM, &action, NULL));
	CHECK_OK(setitimer(ITIMER_REAL, &often, NULL));
	CHECK_EQ(-EINTR, call(self->owner.fd, COLLCOMM_IOC_WAIT, &await));
	CHECK(await.timeout_ns && await.timeout_ns < LONG);
	action.sa_flags = SA_RESTART;
	CHECK_OK(sigaction(SIGALRM, &action, NULL));
	/* If each restart began anew, this would never end. */
	CHECK_EQ(-ETIMEDOUT, wait_for(&self->owner, 0, 1, 500 * MSEC));
	CHECK(__atomic_load_n(&nsignals, __ATOMIC_RELAXED) > 2);
	CHECK_OK(setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
}

TEST_F(doorbells, poll_reports_the_armed_doorbell_and_departures)
{
	pid_t ringer = start_ringer(&self->owner, false);

	CHECK_EQ(POLLERR, poll_for(open_device(), 0));
	CHECK_EQ(0, poll_for(self->owner.fd, 0));
	CHECK_OK(arm(&self->owner, 0, 1));
	CHECK_EQ(0, poll_for(self->owner.fd, 10));
	self->owner.bells[1] = 1;
	CHECK_EQ(POLLIN, poll_for(self->owner.fd, PATIENCE_MS));
	CHECK_EQ(POLLIN, poll_for(self->owner.fd, 0));
	CHECK_OK(arm(&self->owner, 0, 2));
	CHECK_EQ(0, poll_for(self->owner.fd, 0));
	kill_and_reap(ringer);
	CHECK_EQ(POLLHUP, poll_for(self->owner.fd, PATIENCE_MS));
	CHECK_OK(arm(&self->owner, 0, 2));
	CHECK_EQ(0, poll_for(self->owner.fd, 0));
}

static void submit_poll(struct io_uring *uring, int fd, uint64_t tag)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(uring);

	io_uring_prep_poll_add(sqe, fd, POLLIN);
	sqe->user_data = tag;
	CHECK_EQ(1, io_uring_submit(uring));
}

TEST_F(doorbells, io_uring_waits_by_polling_and_can_cancel)
{
	pid_t ringer = start_ringer(&self->owner, false);
	struct io_uring uring;

	open_ring(&uring, 0);
	CHECK_OK(arm(&self->owner, 0, 1));
	submit_poll(&uring, self->owner.fd, 7);
	CHECK_EQ(0, io_uring_cq_ready(&uring));
	self->owner.bells[1] = 1;
	CHECK(reap(&uring, NULL) & POLLIN);
	CHECK_OK(arm(&self->owner, 0, 2));
	submit_poll(&uring, self->owner.fd, 8);
	io_uring_prep_cancel64(io_uring_get_sqe(&uring), 8, 0);
	CHECK_EQ(1, io_uring_submit(&uring));
	CHECK_EQ(-ECANCELED, reap(&uring, NULL) + reap(&uring, NULL));
	submit_poll(&uring, self->owner.fd, 9);
	kill_and_reap(ringer);
	CHECK(reap(&uring, NULL) & POLLHUP);
}

TEST_F(doorbells, no_wake_is_lost_in_a_long_rally_across_the_wrap)
{
	const uint32_t first = -1000, rounds = 2000;
	pid_t child;

	self->owner.bells[0] = first - 1;
	self->owner.bells[1] = first - 1;
	child = fork_child();
	if (!child) {
		struct member peer = join_domain(&self->owner, 2);

		for (uint32_t round = first; round != first + rounds; round++) {
			CHECK_OK(wait_for(&peer, 0, round, COLLCOMM_NO_TIMEOUT));
			ring(&peer, 1, round, 0);
		}
		_exit(0);
	}
	for (uint32_t round = first; round != first + rounds; round++) {
		ring(&self->owner, 0, round, 2);
		CHECK_OK(wait_for(&self->owner, 1, round, COLLCOMM_NO_TIMEOUT));
	}
	CHECK_OK(wait_status(child));
	CHECK_EQ(rounds, counter(&self->owner, "wakes"));
}

TEST_HARNESS_MAIN
