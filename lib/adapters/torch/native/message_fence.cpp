// SPDX-License-Identifier: MIT
#include <c10/util/Exception.h>

#include "message_fence.hpp"

namespace collcomm_torch
{

size_t MessageFence::memory_bytes(size_t ranks)
{
	return ranks * sizeof(Count);
}

MessageFence::MessageFence(std::shared_ptr<Communicator> collectives,
			   std::shared_ptr<Mailbox> mailbox, std::shared_ptr<void> memory)
    : collectives_(std::move(collectives)), mailbox_(std::move(mailbox)),
      announced_(mailbox_->size()),
      window_(collectives_->open_window(memory_bytes(announced_.size()), std::move(memory)))
{
}

MessageFence::~MessageFence()
{
	collectives_->close_window(window_);
}

std::shared_ptr<const void> MessageFence::announce_sends(collcomm_comm *comm,
							 collcomm_stream *stream)
{
	uint64_t all_sent = mailbox_->all_sent();

	if (all_sent == all_announced_)
		return nullptr;

	auto counts = std::make_shared<std::vector<Count>>(announced_.size());

	for (size_t peer = 0; peer < announced_.size(); peer++) {
		uint64_t sent = mailbox_->sent_to(peer);
		Count &count = (*counts)[peer] = { sent, sent };

		/* A put fails only with its communicator, which the collective then reports. */
		if (std::exchange(announced_[peer], sent) != sent &&
		    collcomm_put(count.data(), count.size(), COLLCOMM_UINT64, peer, window_.handle,
				 collcomm_rank(comm) * sizeof(Count), 0, 0, comm, stream))
			collcomm_abort(comm);
	}
	all_announced_ = all_sent;
	return counts;
}

uint64_t MessageFence::sent_by(int peer) const
{
	Count &count = static_cast<Count *>(window_.memory.get())[peer];
	uint64_t sent = std::atomic_ref(count[0]);

	return sent == std::atomic_ref(count[1]) ? sent : UINT64_MAX;
}

std::string MessageFence::await_messages(int timeout_ms)
{
	std::optional<int> late;

	if (!mailbox_->has_pending_receives() || poll_for(timeout_ms, [&] {
		    late = mailbox_->awaited_peer([this](int peer) { return sent_by(peer); });
		    return !late;
	    }))
		return {};
	mailbox_->time_out();
	return c10::str("collcomm: a message that rank ", *late, " sent before this call did not ",
			"arrive within the process group's timeout of ", timeout_ms, " ms");
}

} // namespace collcomm_torch
