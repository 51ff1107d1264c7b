/* SPDX-License-Identifier: MIT */
/* A thread for what a stream's callback may not do: block, call collcomm, or take the GIL. */
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace collcomm_torch
{

using Clock = std::chrono::steady_clock;

class Worker
{
      public:
	Worker();
	/* It does not join, because its caller may hold the GIL that the last job needs. */
	~Worker();

	/* Announces one post(), and starts the thread if need be. */
	void expect();
	/* Jobs run in order, and are destroyed on the worker's thread. They must not throw. */
	void post(std::function<void()> job);
	bool is_this_thread() const;
	/* These wait for all the jobs that have been announced. False if time ran out. */
	bool await_idle(Clock::time_point deadline);
	static bool await_all_idle(Clock::time_point deadline);

      private:
	struct Queue;

	static void serve(const std::shared_ptr<Queue> &queue);

	std::shared_ptr<Queue> queue_;
};

/* For the rare waits of teardown. Returns whether the condition came true. */
bool poll_until(Clock::time_point deadline, const std::function<bool()> &condition);

} // namespace collcomm_torch
