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

	int size() const;
	/* These count the sends that have been queued. */
	uint64_t sent_to(int peer) const;
	uint64_t all_sent() const;
	bool has_pending_receives() const;
	/* Finds a peer whose first @sent_by messages may yet complete a pending receive. */
	std::optional<int> awaited_peer(const std::function<uint64_t(int peer)> &sent_by);

	/* The library waits for messages without a limit. Their callers apply this one. */
	void set_timeout(int timeout_ms);
	int timeout_ms() const;
	/* Aborts all messages, on all ranks. */
	void time_out();
	int status();

	/* Fails the messages that are pending at @deadline. Returns whether there were none. */
	bool finish(Clock::time_point deadline);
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
		std::list<Message> posted;
		std::list<std::shared_ptr<Parcel>> unclaimed;
		Envelope envelope;
		/* The next envelope is being received. That holds while any receive is posted. */
		bool listening = false;
		/* The envelopes that have come, and the messages whose data has come too. */
		uint64_t sorted = 0;
		std::atomic<uint64_t> arrived = 0;
	};

	void pull(int peer, void *data, size_t bytes, Done done);
	Done on_sorter(Done done);
	void listen(int peer);
	void sort(int peer, const std::string &error);
	std::shared_ptr<Parcel> set_aside(int peer);
	static void deliver(int peer, Parcel &parcel);

	Communicator communicator_;
	std::atomic<int> timeout_ms_;
	std::atomic<bool> timed_out_ = false;
	std::atomic<int> pending_sends_ = 0;
	std::atomic<int> pending_receives_ = 0;
	std::vector<std::atomic<uint64_t>> sent_;
	std::atomic<uint64_t> all_sent_ = 0;
	/* Guards the inboxes and their parcels. A communicator's turn nests inside it. */
	std::mutex lock_;
	std::map<int, Inbox> inboxes_;
	/* Runs none of the user's code, so it is always free to receive. */
	Worker sorter_{ false };
};

} // namespace collcomm_torch
