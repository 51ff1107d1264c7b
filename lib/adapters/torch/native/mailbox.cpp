// SPDX-License-Identifier: MIT
#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include <c10/util/Exception.h>

#include "mailbox.hpp"

namespace collcomm_torch
{

/* Half of a communicator's queue. Were it full of sends, no receive could be queued. */
static constexpr int MAX_PENDING_SENDS = 16384;

/* Each direction of each pair advances by itself. */
static int stream_to(int peer)
{
	return 2 * peer;
}

static int stream_from(int peer)
{
	return 2 * peer + 1;
}

Mailbox::Mailbox(collcomm_comm *comm, int timeout_ms)
    : communicator_(comm), timeout_ms_(timeout_ms), sent_(collcomm_size(comm))
{
	collcomm_set_timeout(comm, -1);
}

int Mailbox::size() const
{
	return sent_.size();
}

uint64_t Mailbox::sent_to(int peer) const
{
	return sent_[peer];
}

uint64_t Mailbox::all_sent() const
{
	return all_sent_;
}

bool Mailbox::has_pending_receives() const
{
	return pending_receives_;
}

std::optional<int> Mailbox::awaited_peer(const std::function<uint64_t(int peer)> &sent_by)
{
	std::lock_guard guard(lock_);

	for (const auto &[peer, inbox] : inboxes_)
		if ((!inbox.posted.empty() || inbox.arrived < inbox.sorted) &&
		    inbox.arrived < sent_by(peer))
			return peer;
	return std::nullopt;
}

void Mailbox::set_timeout(int timeout_ms)
{
	timeout_ms_ = timeout_ms;
}

int Mailbox::timeout_ms() const
{
	return timeout_ms_;
}

void Mailbox::time_out()
{
	timed_out_ = true;
	communicator_.abort();
}

int Mailbox::status()
{
	return timed_out_ ? -ETIMEDOUT : communicator_.status();
}

Communicator &Mailbox::communicator()
{
	return communicator_;
}

/*
 * An abort would also end the other ranks' messages, and lose those that this rank has sent. A
 * receive that has not been matched needs none, since the library does not know of its tensor.
 */
bool Mailbox::finish(Clock::time_point deadline)
{
	auto is_idle = [this] { return !pending_sends_ && !pending_receives_; };

	/* The library's own wait at exit, for sent data to reach other hosts, needs a limit. */
	communicator_.set_timeout(timeout_ms_);
	if (poll_until(deadline, is_idle))
		return true;

	std::lock_guard guard(lock_);

	for (auto &[peer, inbox] : inboxes_)
		for (Message &message : std::exchange(inbox.posted, {}))
			message.done(c10::str("collcomm: the process group ended before rank ",
					      peer, " sent the message"));
	if (!is_idle())
		communicator_.abort();
	return false;
}

void Mailbox::close(Clock::time_point deadline)
{
	finish(deadline);

	std::unique_lock guard(lock_);

	/* The library cannot take back the receive of an envelope. It ends when the peer leaves. */
	if (!communicator_.status() &&
	    std::ranges::any_of(inboxes_, [](const auto &entry) { return entry.second.listening; }))
		return communicator_.close_in_background(timeout_ms_);
	guard.unlock();
	communicator_.close(deadline, timeout_ms_);
}

void Mailbox::send(int peer, Message message)
{
	auto envelope = std::make_shared<Envelope>(Envelope{ message.tag, message.bytes });

	try {
		Communicator::Turn turn(communicator_);
		collcomm_stream *stream = turn.stream(stream_to(peer));

		TORCH_CHECK(pending_sends_ < MAX_PENDING_SENDS, "collcomm: ", MAX_PENDING_SENDS,
			    " sends are pending already; wait for some, and send this one again");
		check(collcomm_send(envelope.get(), sizeof(Envelope), COLLCOMM_UINT8, peer,
				    turn.comm(), stream));

		int status = collcomm_send(message.data, message.bytes, COLLCOMM_UINT8, peer,
					   turn.comm(), stream);
		std::string refusal = explain(status);

		/* An envelope without its data would be taken for that of the next message. */
		if (status)
			collcomm_abort(turn.comm());
		pending_sends_++;
		sent_[peer]++;
		all_sent_++;
		turn.then(stream, [this, envelope, refusal,
				   done = std::move(message.done)](const std::string &error) {
			pending_sends_--;
			done(refusal.empty() ? error : refusal);
		});
	} catch (const c10::Error &error) {
		message.done(error.msg());
	}
}

void Mailbox::pull(int peer, void *data, size_t bytes, Done done)
{
	try {
		Communicator::Turn turn(communicator_);
		collcomm_stream *stream = turn.stream(stream_from(peer));

		check(collcomm_recv(data, bytes, COLLCOMM_UINT8, peer, turn.comm(), stream));
		turn.then(stream, std::move(done));
	} catch (const c10::Error &error) {
		done(error.msg());
	}
}

/* The job takes the reference along, so that a proxy never destroys its own communicator. */
Done Mailbox::on_sorter(Done done)
{
	sorter_.expect();
	return [this, self = shared_from_this(),
		done = std::move(done)](const std::string &error) mutable {
		sorter_.post([self = std::move(self), done = std::move(done), error] {
			std::lock_guard guard(self->lock_);

			done(error);
		});
	};
}

void Mailbox::listen(int peer)
{
	if (inboxes_[peer].posted.empty() || std::exchange(inboxes_[peer].listening, true))
		return;
	pull(peer, &inboxes_[peer].envelope, sizeof(Envelope),
	     on_sorter([this, peer](const std::string &error) { sort(peer, error); }));
}

void Mailbox::deliver(int peer, Parcel &parcel)
{
	if (!parcel.arrived || !parcel.claimant)
		return;

	Message &message = *parcel.claimant;

	if (parcel.error.empty() && parcel.envelope.bytes != message.bytes)
		parcel.error = c10::str("collcomm: rank ", peer, " sent ", parcel.envelope.bytes,
					" bytes with tag ", message.tag, ", but the tensor has ",
					message.bytes, "; receive into one of the same size");
	if (parcel.error.empty() && message.bytes)
		memcpy(message.data, parcel.data.get(), message.bytes);
	message.done(parcel.error);
}

std::shared_ptr<Mailbox::Parcel> Mailbox::set_aside(int peer)
{
	auto parcel = std::make_shared<Parcel>();

	parcel->envelope = inboxes_[peer].envelope;
	parcel->data.reset(new (std::nothrow) char[parcel->envelope.bytes]);
	if (!parcel->data) {
		parcel->arrived = true;
		parcel->error = "collcomm: no memory for a message that came before its receive";
		inboxes_[peer].arrived++;
		communicator_.abort();
		return parcel;
	}
	pull(peer, parcel->data.get(), parcel->envelope.bytes,
	     on_sorter([this, peer, parcel](const std::string &error) {
		     parcel->arrived = true;
		     parcel->error = error;
		     deliver(peer, *parcel);
		     inboxes_[peer].arrived++;
	     }));
	return parcel;
}

/* An envelope has come. */
void Mailbox::sort(int peer, const std::string &error)
{
	Inbox &inbox = inboxes_[peer];

	inbox.listening = false;
	if (!error.empty()) {
		for (Message &message : std::exchange(inbox.posted, {}))
			message.done(error);
		return;
	}

	auto match = std::ranges::find(inbox.posted, inbox.envelope.tag, &Message::tag);

	inbox.sorted++;
	if (match == inbox.posted.end()) {
		inbox.unclaimed.push_back(set_aside(peer));
	} else if (match->bytes == inbox.envelope.bytes) {
		pull(peer, match->data, match->bytes,
		     [&inbox, done = std::move(match->done)](const std::string &failure) {
			     done(failure);
			     inbox.arrived++;
		     });
		inbox.posted.erase(match);
	} else {
		std::shared_ptr<Parcel> misfit = set_aside(peer);

		misfit->claimant = std::move(*match);
		inbox.posted.erase(match);
		deliver(peer, *misfit);
	}
	listen(peer);
}

void Mailbox::receive(int peer, Message message)
{
	std::lock_guard guard(lock_);
	Inbox &inbox = inboxes_[peer];
	auto early = std::ranges::find(inbox.unclaimed, message.tag,
				       [](const auto &parcel) { return parcel->envelope.tag; });

	pending_receives_++;
	message.done = [this, done = std::move(message.done)](const std::string &error) {
		done(error);
		pending_receives_--;
	};
	if (early != inbox.unclaimed.end()) {
		(*early)->claimant = std::move(message);
		deliver(peer, **early);
		inbox.unclaimed.erase(early);
		return;
	}
	inbox.posted.push_back(std::move(message));
	listen(peer);
}

} // namespace collcomm_torch
