/* SPDX-License-Identifier: MIT */
/* One rank of a process group: runs calls and messages, and ends them. */
#pragma once

#include "executor.hpp"
#include "meeting.hpp"
#include "sequencer.hpp"

namespace collcomm_torch
{

class Group
{
      public:
	/* It can then be found by @name. The default group has a @meeting, and is found by "" too. */
	static std::shared_ptr<Group> make(GroupParts parts, std::chrono::milliseconds timeout,
					   const std::string &name,
					   std::shared_ptr<Meeting> meeting);
	/* That of the default group, from which the others are made. */
	static std::shared_ptr<Meeting> default_meeting();
	static std::shared_ptr<Group> find(const std::string &name);
	/* Leaves no thread of ours that could take the GIL while the interpreter ends. */
	static void finish_all_at_exit();

	Group(GroupParts parts, std::chrono::milliseconds timeout);
	~Group();

	/* Unless @async it may return no work, which c10d takes for completed. */
	WorkPtr run(c10d::OpType type, bool async, std::chrono::milliseconds timeout,
		    c10::function_ref<void(Call &)> describe);
	WorkPtr send(const at::Tensor &tensor, int peer, int tag);
	WorkPtr receive(const at::Tensor &tensor, int peer, int tag);
	/* Collective. Returns zeroed bytes in a symmetric window. */
	at::Tensor allocate(int64_t bytes);

	void set_timeout(std::chrono::milliseconds timeout);
	void limit_threads(int threads);
	Executor::Stats stats();
	uint64_t calls() const;
	int status();
	void abort();
	/* Completes the collectives that are queued, and their callbacks. */
	void shut_down();

      private:
	void await_turn(bool queues);
	void refuse(bool queues);
	WorkPtr enqueue(c10d::OpType type, Call &call, int timeout_ms);
	void check_not_inherited() const;
	void check_peer(int peer) const;
	bool finish_or_abort(Clock::time_point deadline);
	void close(Clock::time_point deadline);

	const int rank_;
	const int size_;
	std::atomic<int> timeout_ms_;
	std::atomic<uint64_t> calls_ = 0;
	std::atomic<bool> closed_ = false;
	/* Under the registry's lock. */
	std::shared_ptr<Meeting> meeting_;
	/* Tensors in its windows share it. */
	const std::shared_ptr<Communicator> collectives_;
	const std::shared_ptr<Mailbox> mailbox_;
	/* Calls that wait for their turn share these two. */
	const std::shared_ptr<Executor> executor_;
	const std::shared_ptr<Sequencer> sequencer_;
	/* It completes the messages' futures, so that a collective's callback can wait for one. */
	const std::shared_ptr<Worker> message_completer_ = std::make_shared<Worker>();
};

} // namespace collcomm_torch
