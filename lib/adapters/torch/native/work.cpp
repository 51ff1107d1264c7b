// SPDX-License-Identifier: MIT
#include <sched.h>

#include "work.hpp"

namespace collcomm_torch
{

/* A short operation ends sooner than a sleeper wakes. The proxy may need this very CPU. */
static constexpr std::chrono::microseconds YIELDING_TIME{ 100 };

Work::Work(int rank, c10d::OpType type, Staging staging, int source)
    : c10d::Work(rank, type), staging_(std::move(staging)), source_(source),
      future_(c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors()))
{
}

Done Work::completion(std::shared_ptr<Worker> completer)
{
	/* A plain pointer owns the reference, so that only the completer can drop it. */
	completer->expect();
	c10::raw::intrusive_ptr::incref(this);
	return [this, completer](const std::string &error) {
		mark_ended(error);
		completer->post(
			[this] { c10::intrusive_ptr<Work>::reclaim(this)->complete_future(); });
	};
}

void Work::complete_now()
{
	mark_ended("");
	complete_future();
}

void Work::mark_ended(const std::string &error)
{
	std::lock_guard guard(mutex_);

	error_ = error;
	ended_ = true;
	cv_.notify_all();
}

/* Whoever comes first does it, so a callback can wait for a later operation. */
void Work::settle()
{
	std::call_once(settled_, [this] {
		std::exception_ptr failure;

		try {
			if (!error_.empty())
				C10_THROW_ERROR(DistBackendError, error_);
			staging_.copy_back();
		} catch (...) {
			failure = std::current_exception();
		}
		finish(failure);
	});
}

void Work::complete_future()
{
	settle();
	try {
		if (std::exception_ptr failure = exception())
			future_->setError(failure);
		else
			future_->markCompleted(staging_.results());
	} catch (const std::exception &error) {
		TORCH_WARN("collcomm: a future's callback failed: ", error.what());
	}
}

bool Work::isCompleted()
{
	if (!ended_)
		return false;
	settle();
	return true;
}

bool Work::isSuccess() const
{
	return !(ended_ && !error_.empty()) && c10d::Work::isSuccess();
}

bool Work::wait(std::chrono::milliseconds timeout)
{
	for (Clock::time_point start = Clock::now();
	     !ended_ && Clock::now() - start < YIELDING_TIME;)
		sched_yield();
	if (!ended_) {
		std::unique_lock guard(mutex_);
		auto has_ended = [this] { return ended_.load(); };

		if (to_timeout_ms(timeout) < 0)
			cv_.wait(guard, has_ended);
		else if (!cv_.wait_for(guard, timeout, has_ended))
			C10_THROW_ERROR(DistBackendError,
					c10::str("collcomm: the wait timed out after ",
						 timeout.count(), " ms; the operation goes on, so ",
						 "wait again or abort the group"));
	}
	settle();
	return c10d::Work::wait(kNoTimeout);
}

int Work::sourceRank() const
{
	TORCH_CHECK(source_ >= 0, "collcomm: only a receive has a source rank");
	return source_;
}

std::vector<at::Tensor> Work::result()
{
	TORCH_CHECK(isCompleted(), "collcomm: wait for the operation before asking for its result");
	return staging_.results();
}

c10::intrusive_ptr<c10::ivalue::Future> Work::getFuture()
{
	return future_;
}

} // namespace collcomm_torch
