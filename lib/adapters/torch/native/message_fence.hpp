/* SPDX-License-Identifier: MIT */
/*
 * Makes a collective complete each posted receive whose send came before it. Messages have their
 * own communicator, so a collective could overtake them. A rank that has sent any therefore first
 * puts their number into its peer's window, and that put has landed when the collective completes.
 */
#pragma once

#include "mailbox.hpp"

namespace collcomm_torch
{

class MessageFence
{
      public:
	/* How much zeroed, mappable memory the constructor needs. */
	static size_t memory_bytes(size_t ranks);

	/* Collective. */
	MessageFence(std::shared_ptr<Communicator> collectives, std::shared_ptr<Mailbox> mailbox,
		     std::shared_ptr<void> memory);
	~MessageFence();

	/* Comes before a collective, in its turn. The result must outlast the collective. */
	std::shared_ptr<const void> announce_sends(collcomm_comm *comm, collcomm_stream *stream);
	/* Comes after a collective. Returns a failure's message, or an empty one. */
	std::string await_messages(int timeout_ms);

      private:
	/* A peer may be putting its next count already, and then the two copies can differ. */
	using Count = std::array<uint64_t, 2>;

	uint64_t sent_by(int peer) const;

	const std::shared_ptr<Communicator> collectives_;
	const std::shared_ptr<Mailbox> mailbox_;
	/* By peer, the counts that this rank has put, and their sum. */
	std::vector<uint64_t> announced_;
	uint64_t all_announced_ = 0;
	/* It holds a count for each peer. */
	const Communicator::Window window_;
};

} // namespace collcomm_torch
