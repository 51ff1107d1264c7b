// SPDX-License-Identifier: MIT
#include <algorithm>
#include <cerrno>
#include <unistd.h>
#include <utility>

#include <c10/util/Exception.h>

#include "communicator.hpp"

namespace collcomm_torch
{

std::string explain(int status)
{
	if (status >= 0)
		return {};

	std::string message = collcomm_last_error();

	/* A stream's failure names no function. */
	if (!message.starts_with("collcomm"))
		message.insert(0, "collcomm: ");
	if (status == -ETIMEDOUT)
		message += " (in PyTorch, the process group's timeout sets the limit)";
	return message;
}

void check(int status)
{
	if (status < 0)
		C10_THROW_ERROR(DistBackendError, explain(status));
}

/* To c10d, 0 is no limit. */
int to_timeout_ms(std::chrono::milliseconds timeout)
{
	return timeout.count() <= 0 || timeout.count() > INT_MAX ? -1 : timeout.count();
}

Communicator::Turn::Turn(Communicator &owner) : owner_(owner), guard_(owner.turn_lock_)
{
	if (!owner.comm_)
		C10_THROW_ERROR(DistBackendError,
				"collcomm: this process group has been destroyed; make a new one");
}

collcomm_comm *Communicator::Turn::comm() const
{
	return owner_.comm_;
}

collcomm_stream *Communicator::Turn::stream(int index)
{
	auto found = owner_.streams_.find(index);
	collcomm_stream *made;

	if (found != owner_.streams_.end())
		return found->second;
	check(collcomm_stream_create(&made));
	return owner_.streams_[index] = made;
}

static void call_done(int status, void *arg)
{
	std::unique_ptr<Done> done(static_cast<Done *>(arg));

	(*done)(explain(status));
}

void Communicator::Turn::then(collcomm_stream *stream, Done done)
{
	Done *arg = new Done(std::move(done));

	if (collcomm_stream_callback(stream, call_done, arg))
		call_done(collcomm_stream_synchronize(stream), arg);
}

Communicator::Communicator(collcomm_comm *comm) : process_(getpid()), comm_(comm)
{
}

Communicator::~Communicator()
{
	if (!is_inherited())
		close(Clock::now());
}

bool Communicator::is_inherited() const
{
	return getpid() != process_;
}

int Communicator::status()
{
	std::lock_guard guard(brief_lock_);

	return comm_ ? collcomm_status(comm_) : -ECANCELED;
}

void Communicator::abort()
{
	std::lock_guard guard(brief_lock_);

	if (comm_)
		collcomm_abort(comm_);
}

bool Communicator::has_drained()
{
	std::unique_lock turn(turn_lock_, std::try_to_lock);

	return turn && std::none_of(streams_.begin(), streams_.end(), [](const auto &entry) {
		       return collcomm_stream_query(entry.second) == -EAGAIN;
	       });
}

bool Communicator::await_drained(Clock::time_point deadline)
{
	return poll_until(deadline, [this] { return has_drained(); });
}

void Communicator::close(Clock::time_point deadline)
{
	if (!await_drained(deadline))
		abort();

	std::lock_guard turn(turn_lock_);
	std::unique_lock brief(brief_lock_);
	collcomm_comm *comm = std::exchange(comm_, nullptr);

	brief.unlock();
	collcomm_destroy(comm);
	for (const auto &[index, stream] : std::exchange(streams_, {}))
		collcomm_stream_destroy(stream);
	free_closed_windows();
}

Communicator::Window Communicator::open_window(size_t bytes)
{
	Turn turn(*this);
	Window window = {};

	free_closed_windows();
	if (collcomm_mem_alloc(&window.memory, bytes)) {
		std::string message = collcomm_last_error();

		/* A refused registration takes its turn, so the peers do not wait for this one. */
		collcomm_window_register(comm_, nullptr, 1, &window.handle, 0);
		C10_THROW_ERROR(DistBackendError, message);
	}
	if (collcomm_window_register(comm_, window.memory, bytes, &window.handle,
				     COLLCOMM_WINDOW_SYMMETRIC)) {
		std::string message = collcomm_last_error();

		collcomm_mem_free(window.memory);
		C10_THROW_ERROR(DistBackendError, message);
	}
	return window;
}

void Communicator::close_window(Window window)
{
	if (is_inherited())
		return;
	{
		std::lock_guard guard(brief_lock_);

		closed_windows_.push_back(window);
	}
	if (std::unique_lock turn{ turn_lock_, std::try_to_lock })
		free_closed_windows();
}

/* Under turn_lock_. */
void Communicator::free_closed_windows()
{
	std::unique_lock brief(brief_lock_);
	std::vector<Window> windows = std::exchange(closed_windows_, {});

	brief.unlock();
	for (const Window &window : windows) {
		if (comm_)
			collcomm_window_deregister(comm_, window.handle);
		collcomm_mem_free(window.memory);
	}
}

} // namespace collcomm_torch
