/* SPDX-License-Identifier: MIT */
/*
 * Messages with tags. The library matches a pair's messages in order, so an envelope goes before
 * each. One that is in the way of a posted receive is set aside in memory of its own.
 */
#pragma once

#include <atomic>
#include <list>
#include <optional>

#include "communicator.hpp"

namespace collcomm_torch
{

struct Message {
	void *data;
	size_t bytes;
	int tag;
	Done done;
};

class Mailbox : public std::enable_shared_from_this<Mailbox>
{
      public:
	/* It has a communicator to itself, so that no collective that waits holds a message up. */
	Mailbox(collcomm_comm *comm, int timeout_ms);

	/* These report every failure through the message's done(). */
	void send(int peer, Message message);
	void receive(int peer, Message message);

	void set_timeout(int timeout_ms);
	void close(Clock::time_point deadline);
	Communicator &communicator();

      private:
	struct Envelope {
		int64_t tag;
		uint64_t bytes;
	};

	struct Parcel {
		Envelope envelope;
		std::unique_ptr<char[]> data;
		bool arrived = false;
		std::string error;
		std::optional<Message> claimant;
	};

	struct Inbox {
		/* While there are any, the next envelope is being received. */
		std::list<Message> posted;
		std::list<std::shared_ptr<Parcel>> unclaimed;
		Envelope envelope;
	};

	void pull(int peer, void *data, size_t bytes, Done done);
	Done on_sorter(Done done);
	void listen(int peer);
	void sort(int peer, const std::string &error);
	std::shared_ptr<Parcel> set_aside(int peer);
	static void deliver(int peer, Parcel &parcel);

	Communicator communicator_;
	std::atomic<int> timeout_ms_;
	std::shared_ptr<std::atomic<int>> pending_sends_ = std::make_shared<std::atomic<int>>(0);
	/* Guards the inboxes and their parcels. A communicator's turn nests inside it. */
	std::mutex lock_;
	std::map<int, Inbox> inboxes_;
	/* Runs none of the user's code, so it is always free to receive. */
	Worker sorter_;
};

} // namespace collcomm_torch
