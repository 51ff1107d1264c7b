// SPDX-License-Identifier: MIT
#include <algorithm>
#include <cstring>
#include <utility>

#include <c10/util/Exception.h>

#include "mailbox.hpp"

namespace collcomm_torch
{

/* Each direction of each pair advances by itself. */
/* Half of a communicator's queue. Were it full of sends, no receive could be queued. */
static constexpr int MAX_PENDING_SENDS = 16384;

static int stream_to(int peer)
{
	return 2 * peer;
}

static int stream_from(int peer)
{
	return 2 * peer + 1;
}

Mailbox::Mailbox(collcomm_comm *comm, int timeout_ms) : communicator_(comm), timeout_ms_(timeout_ms)
{
}

void Mailbox::set_timeout(int timeout_ms)
{
	timeout_ms_ = timeout_ms;
}

Communicator &Mailbox::communicator()
{
	return communicator_;
}

void Mailbox::close(Clock::time_point deadline)
{
	/* Between an envelope and its data the streams are empty, but the sorter is not idle. */
	sorter_.await_idle(deadline);
	communicator_.close(deadline);
}

void Mailbox::send(int peer, Message message)
{
	auto envelope = std::make_shared<Envelope>(Envelope{ message.tag, message.bytes });

	try {
		Communicator::Turn turn(communicator_);
		collcomm_stream *stream = turn.stream(stream_to(peer));

		TORCH_CHECK(*pending_sends_ < MAX_PENDING_SENDS, "collcomm: ", MAX_PENDING_SENDS,
			    " sends are pending already; wait for some, and send this one again");
		check(collcomm_set_timeout(turn.comm(), timeout_ms_));
		check(collcomm_send(envelope.get(), sizeof(Envelope), COLLCOMM_UINT8, peer,
				    turn.comm(), stream));

		int status = collcomm_send(message.data, message.bytes, COLLCOMM_UINT8, peer,
					   turn.comm(), stream);
		std::string refusal = explain(status);

		/* An envelope without its data would be taken for that of the next message. */
		if (status)
			collcomm_abort(turn.comm());
		++*pending_sends_;
		turn.then(stream, [envelope, refusal, pending = pending_sends_,
				   done = std::move(message.done)](const std::string &error) {
			--*pending;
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

		check(collcomm_set_timeout(turn.comm(), timeout_ms_));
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
		communicator_.abort();
		return parcel;
	}
	pull(peer, parcel->data.get(), parcel->envelope.bytes,
	     on_sorter([peer, parcel](const std::string &error) {
		     parcel->arrived = true;
		     parcel->error = error;
		     deliver(peer, *parcel);
	     }));
	return parcel;
}

/* An envelope has come. */
void Mailbox::sort(int peer, const std::string &error)
{
	Inbox &inbox = inboxes_[peer];

	if (!error.empty()) {
		for (Message &message : std::exchange(inbox.posted, {}))
			message.done(error);
		return;
	}

	auto match = std::ranges::find(inbox.posted, inbox.envelope.tag, &Message::tag);

	if (match == inbox.posted.end()) {
		inbox.unclaimed.push_back(set_aside(peer));
	} else if (match->bytes == inbox.envelope.bytes) {
		pull(peer, match->data, match->bytes, std::move(match->done));
		inbox.posted.erase(match);
	} else {
		std::shared_ptr<Parcel> misfit = set_aside(peer);

		misfit->claimant = std::move(*match);
		inbox.posted.erase(match);
		deliver(peer, *misfit);
	}
	if (!inbox.posted.empty())
		listen(peer);
}

void Mailbox::receive(int peer, Message message)
{
	std::lock_guard guard(lock_);
	Inbox &inbox = inboxes_[peer];
	auto early = std::ranges::find(inbox.unclaimed, message.tag,
				       [](const auto &parcel) { return parcel->envelope.tag; });

	if (early != inbox.unclaimed.end()) {
		(*early)->claimant = std::move(message);
		deliver(peer, **early);
		inbox.unclaimed.erase(early);
		return;
	}
	inbox.posted.push_back(std::move(message));
	if (inbox.posted.size() == 1)
		listen(peer);
}

} // namespace collcomm_torch
