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
	bool started = false;
	bool abandoned = false;
};

static std::atomic<size_t> unfinished_in_process;
static thread_local const void *served_queue;

Worker::Worker() : queue_(std::make_shared<Queue>())
{
	/* A forked child has none of its parent's workers to wait for. */
	[[maybe_unused]] static int registered =
		pthread_atfork(nullptr, nullptr, [] { unfinished_in_process = 0; });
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
		unfinished_in_process--;
		guard.lock();
	}
}

void Worker::expect()
{
	std::lock_guard guard(queue_->lock);

	if (!queue_->started)
		std::thread(serve, queue_).detach();
	queue_->started = true;
	queue_->unfinished++;
	unfinished_in_process++;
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

bool Worker::is_this_thread() const
{
	return served_queue == queue_.get();
}

bool Worker::await_idle(Clock::time_point deadline)
{
	return is_this_thread() || poll_until(deadline, [this] { return !queue_->unfinished; });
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

} // namespace collcomm_torch
