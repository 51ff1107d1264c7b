// SPDX-License-Identifier: MIT
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <pthread.h>
#include <thread>
#include <unistd.h>

#include "worker.hpp"

namespace collcomm_torch
{

struct Worker::Queue {
	const pid_t process = getpid();
	std::mutex lock;
	std::condition_variable changed;
	std::deque<std::function<void()>> jobs;
	std::atomic<size_t> unfinished = 0;
	bool takes_gil;
	bool started = false;
	bool abandoned = false;
};

/* A timed wait is made of slices, so a suspension costs it at most one. */
static constexpr int SLICE_MS = 100;

static std::atomic<size_t> unfinished_in_process;
static thread_local const void *served_queue;

Worker::Worker(bool takes_gil) : queue_(std::make_shared<Queue>())
{
	/* A forked child has none of its parent's workers to wait for. */
	[[maybe_unused]] static int registered =
		pthread_atfork(nullptr, nullptr, [] { unfinished_in_process = 0; });

	queue_->takes_gil = takes_gil;
}

Worker::~Worker()
{
	/* In a forked child the lock may be held, and the condition has a waiter that is gone. */
	if (queue_->process != getpid())
		return;

	std::lock_guard guard(queue_->lock);

	queue_->abandoned = true;
	queue_->changed.notify_one();
}

void Worker::serve(const std::shared_ptr<Queue> &queue)
{
	std::unique_lock guard(queue->lock);

	pthread_setname_np(pthread_self(), "collcomm-torch");
	served_queue = queue.get();
	for (;;) {
		queue->changed.wait(guard,
				    [&] { return !queue->jobs.empty() || queue->abandoned; });
		if (queue->jobs.empty())
			return;

		std::function<void()> job = std::move(queue->jobs.front());

		queue->jobs.pop_front();
		guard.unlock();
		job();
		job = nullptr;
		queue->unfinished--;
		unfinished_in_process -= queue->takes_gil;
		guard.lock();
	}
}

void Worker::start()
{
	std::lock_guard guard(queue_->lock);

	if (!queue_->started)
		std::thread(serve, queue_).detach();
	queue_->started = true;
}

void Worker::expect()
{
	start();
	queue_->unfinished++;
	unfinished_in_process += queue_->takes_gil;
}

void Worker::post(std::function<void()> job)
{
	/* The job may hold the last reference to this worker. */
	std::shared_ptr<Queue> queue = queue_;
	std::unique_lock guard(queue->lock);

	queue->jobs.push_back(std::move(job));
	guard.unlock();
	queue->changed.notify_one();
}

bool Worker::is_idle() const
{
	return served_queue == queue_.get() || !queue_->unfinished;
}

bool Worker::await_all_idle(Clock::time_point deadline)
{
	return poll_until(deadline, [] { return !unfinished_in_process; });
}

bool poll_until(Clock::time_point deadline, const std::function<bool()> &condition)
{
	while (!condition()) {
		if (Clock::now() >= deadline)
			return false;
		std::this_thread::sleep_for(std::chrono::microseconds(200));
	}
	return true;
}

template <typename Wait> static bool wait_in_slices(int timeout_ms, Wait wait)
{
	while (timeout_ms > SLICE_MS || timeout_ms < 0) {
		if (wait(std::chrono::milliseconds(SLICE_MS)))
			return true;
		if (timeout_ms > 0)
			timeout_ms -= SLICE_MS;
	}
	return wait(std::chrono::milliseconds(timeout_ms));
}

bool poll_for(int timeout_ms, const std::function<bool()> &condition)
{
	return wait_in_slices(timeout_ms, [&](std::chrono::milliseconds slice) {
		return poll_until(Clock::now() + slice, condition);
	});
}

bool wait_for(std::condition_variable &changed, std::unique_lock<std::mutex> &guard, int timeout_ms,
	      const std::function<bool()> &condition)
{
	if (timeout_ms < 0)
		changed.wait(guard, condition);
	return condition() || wait_in_slices(timeout_ms, [&](std::chrono::milliseconds slice) {
		       return changed.wait_for(guard, slice, condition);
	       });
}

} // namespace collcomm_torch
