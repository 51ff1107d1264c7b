// SPDX-License-Identifier: MIT
#include <thread>

#include <ATen/ops/from_blob.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "group.hpp"

namespace collcomm_torch
{

/* How long operations that nobody waits for get to complete, before they are aborted. */
static constexpr std::chrono::seconds GRACE{ 1 };
static constexpr std::chrono::seconds CALLBACKS_AT_EXIT{ 10 };
/* A daemon thread that an abort has woken must get the GIL back before the interpreter ends. */
static constexpr std::chrono::milliseconds RETURN_TO_PYTHON{ 100 };

static std::mutex registry_lock;
/* The latest comes last, and a name may be used again. */
static std::vector<std::pair<std::string, std::weak_ptr<Group>>> registry;

std::shared_ptr<Group> Group::make(Meeting meeting, std::chrono::milliseconds timeout,
				   const std::string &name, bool is_default)
{
	auto group = std::make_shared<Group>(meeting, timeout);
	std::lock_guard guard(registry_lock);

	std::erase_if(registry, [](const auto &entry) { return entry.second.expired(); });
	registry.emplace_back(name, group);
	if (is_default)
		registry.emplace_back("", group);
	return group;
}

std::shared_ptr<Group> Group::find(const std::string &name)
{
	std::unique_lock guard(registry_lock);
	auto entry = std::find_if(registry.rbegin(), registry.rend(),
				  [&](const auto &other) { return other.first == name; });
	std::shared_ptr<Group> group = entry == registry.rend() ? nullptr : entry->second.lock();

	guard.unlock();
	TORCH_CHECK_VALUE(group && !group->closed_,
			  "collcomm: ", name.empty() ? "the default group" : "group '" + name + "'",
			  " does not exist or has another backend; make it with \"collcomm\"");
	return group;
}

void Group::finish_all_at_exit()
{
	Clock::time_point deadline = Clock::now() + GRACE;
	std::unique_lock guard(registry_lock);
	auto entries = registry;
	bool aborted = false;

	guard.unlock();
	for (const auto &entry : entries) {
		std::shared_ptr<Group> group = entry.second.lock();

		if (group && !group->collectives_->is_inherited())
			aborted |= !group->finish_or_abort(deadline);
	}
	Worker::await_all_idle(Clock::now() + CALLBACKS_AT_EXIT);
	if (aborted)
		std::this_thread::sleep_for(RETURN_TO_PYTHON);
}

/* An idle group stays usable, for the exit handlers that are still to run. */
bool Group::finish_or_abort(Clock::time_point deadline)
{
	bool collectives_ended = collective_completer_->await_idle(deadline) &&
				 collectives_->await_drained(deadline);
	bool messages_ended = message_completer_->await_idle(deadline);

	if (!collectives_ended)
		collectives_->abort();
	if (!messages_ended)
		mailbox_->communicator().abort();
	return collectives_ended && messages_ended;
}

Group::Group(Meeting meeting, std::chrono::milliseconds timeout)
    : rank_(collcomm_rank(meeting.for_collectives)), size_(collcomm_size(meeting.for_collectives)),
      timeout_ms_(to_timeout_ms(timeout)),
      collectives_(std::make_shared<Communicator>(meeting.for_collectives)),
      mailbox_(std::make_shared<Mailbox>(meeting.for_messages, timeout_ms_)),
      lender_(meeting.for_collectives)
{
}

Group::~Group()
{
	close(Clock::now() + GRACE);
}

/* It waits for no callback, and so not for the GIL. */
void Group::close(Clock::time_point deadline)
{
	if (collectives_->is_inherited())
		return;
	closed_ = true;
	collectives_->close(deadline);
	mailbox_->close(deadline);
}

void Group::shut_down()
{
	if (collectives_->is_inherited())
		return;

	int timeout_ms = timeout_ms_;
	Clock::time_point deadline = timeout_ms < 0 ?
					     Clock::time_point::max() :
					     Clock::now() + std::chrono::milliseconds(timeout_ms);

	collective_completer_->await_idle(deadline);
	close(Clock::now() + GRACE);
}

void Group::abort()
{
	collectives_->abort();
	mailbox_->communicator().abort();
}

/* Takes the call's turn, so that a peer that accepted it does not pair it with our next. */
void Group::refuse()
{
	if (closed_)
		return;

	Communicator::Turn turn(*collectives_);

	collcomm_allreduce(nullptr, nullptr, 1, COLLCOMM_UINT8, COLLCOMM_SUM, turn.comm(), nullptr);
}

void Group::run_here(const Call &call, int timeout_ms)
{
	Communicator::Turn turn(*collectives_);

	check(collcomm_set_timeout(turn.comm(), timeout_ms));
	lender_.lend(turn.comm());
	for (const Call::Step &step : call.steps)
		check(step(turn.comm(), nullptr));
}

WorkPtr Group::enqueue(c10d::OpType type, Call &call, int timeout_ms)
{
	auto work = c10::make_intrusive<Work>(rank_, type, std::move(call.staging));
	Communicator::Turn turn(*collectives_);
	collcomm_stream *stream = turn.stream(0);

	check(collcomm_set_timeout(turn.comm(), timeout_ms));
	try {
		for (const Call::Step &step : call.steps)
			check(step(turn.comm(), stream));
		turn.then(stream, work->completion(collective_completer_));
	} catch (...) {
		/* Earlier steps may be using the tensors. */
		collcomm_stream_synchronize(stream);
		throw;
	}
	return work;
}

WorkPtr Group::run(c10d::OpType type, bool async, std::chrono::milliseconds timeout,
		   c10::function_ref<void(Call &)> describe)
{
	int timeout_ms = timeout == c10d::kUnsetTimeout ? timeout_ms_.load() :
							  to_timeout_ms(timeout);
	Call call(rank_, size_);

	calls_++;
	try {
		describe(call);
	} catch (...) {
		refuse();
		throw;
	}
	/* A callback may wait for the future of its own call, which only its thread could set. */
	if (async && !collective_completer_->is_this_thread())
		return enqueue(type, call, timeout_ms);
	run_here(call, timeout_ms);
	/* In that mode c10d files every call's work, and later waits for it unchecked. */
	if (!async && !c10d::allow_inflight_collective_as_graph_input()) {
		call.staging.copy_back();
		return nullptr;
	}

	auto work = c10::make_intrusive<Work>(rank_, type, std::move(call.staging));

	work->complete_now();
	return work;
}

void Group::check_peer(int peer) const
{
	TORCH_CHECK_VALUE(peer >= 0 && peer < size_, "collcomm: the peer is ", peer,
			  "; it must be 0 to ", size_ - 1);
	TORCH_CHECK(!collectives_->is_inherited(),
		    "collcomm: a forked child cannot use its parent's group; make its own");
}

WorkPtr Group::send(const at::Tensor &tensor, int peer, int tag)
{
	Staging staging;
	char *data = const_cast<char *>(staging.input(tensor));

	check_peer(peer);
	staging.add_result(tensor);

	auto work = c10::make_intrusive<Work>(rank_, c10d::OpType::SEND, std::move(staging));

	mailbox_->send(peer, { data, tensor.nbytes(), tag, work->completion(message_completer_) });
	return work;
}

WorkPtr Group::receive(const at::Tensor &tensor, int peer, int tag)
{
	Staging staging;
	char *data = staging.output(tensor);

	check_peer(peer);

	auto work = c10::make_intrusive<Work>(rank_, c10d::OpType::RECV, std::move(staging), peer);

	mailbox_->receive(peer,
			  { data, tensor.nbytes(), tag, work->completion(message_completer_) });
	return work;
}

at::Tensor Group::allocate(int64_t bytes)
{
	Communicator::Window window = collectives_->open_window(std::max<int64_t>(bytes, 1));

	return at::from_blob(
		window.memory, { bytes },
		[owner = collectives_, window](void *) { owner->close_window(window); },
		at::TensorOptions(at::kByte));
}

void Group::set_timeout(std::chrono::milliseconds timeout)
{
	timeout_ms_ = to_timeout_ms(timeout);
	mailbox_->set_timeout(timeout_ms_);
}

void Group::limit_threads(int threads)
{
	Communicator::Turn turn(*collectives_);

	TORCH_CHECK_VALUE(threads >= 1, "collcomm: the limit is ", threads,
			  "; it must be 1 or more");
	lender_.limit = threads;
}

Group::Stats Group::stats()
{
	Communicator::Turn turn(*collectives_);
	Stats stats = { {}, lender_.loops };

	stats.library.size = sizeof(stats.library);
	check(collcomm_get_stats(turn.comm(), &stats.library));
	return stats;
}

uint64_t Group::calls() const
{
	return calls_;
}

int Group::status()
{
	int status = collectives_->status();

	return status ? status : mailbox_->communicator().status();
}

} // namespace collcomm_torch
