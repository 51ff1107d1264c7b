/* SPDX-License-Identifier: MIT */
/* An operation in flight, as PyTorch sees it. */
#pragma once

#include <torch/csrc/distributed/c10d/Work.hpp>

#include "communicator.hpp"
#include "staging.hpp"

namespace collcomm_torch
{

class Work final : public c10d::Work
{
      public:
	Work(int rank, c10d::OpType type, Staging staging, int source = -1);

	/*
	 * What the library calls at the end. It wakes those in wait(), and leaves the future, whose
	 * callbacks may do anything, and the tensors' release to @completer.
	 */
	Done completion(std::shared_ptr<Worker> completer);
	/* For an operation that has run in its caller. */
	void complete_now();

	bool isCompleted() override;
	bool isSuccess() const override;
	bool wait(std::chrono::milliseconds timeout) override;
	int sourceRank() const override;
	std::vector<at::Tensor> result() override;
	c10::intrusive_ptr<c10::ivalue::Future> getFuture() override;

      private:
	void mark_ended(const std::string &error);
	void settle();
	void complete_future();

	const Staging staging_;
	const int source_;
	const c10::intrusive_ptr<c10::ivalue::Future> future_;
	/* The library is done with the memory. Set under mutex_, and after error_. */
	std::atomic<bool> ended_ = false;
	std::string error_;
	std::once_flag settled_;
};

} // namespace collcomm_torch
