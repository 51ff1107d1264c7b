// SPDX-License-Identifier: MIT
#include <thread>

#include <ATen/ops/from_blob.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "group.hpp"
#include "message_work.hpp"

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

std::shared_ptr<Group> Group::make(GroupParts parts, std::chrono::milliseconds timeout,
				   const std::string &name, std::shared_ptr<Meeting> meeting)
{
	auto group = std::make_shared<Group>(std::move(parts), timeout);
	std::lock_guard guard(registry_lock);

	std::erase_if(registry, [](const auto &entry) { return entry.second.expired(); });
	registry.emplace_back(name, group);
	if (meeting)
		registry.emplace_back("", group);
	group->meeting_ = std::move(meeting);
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

std::shared_ptr<Meeting> Group::default_meeting()
{
	std::shared_ptr<Group> group = find("");

	group->check_not_inherited();

	std::lock_guard guard(registry_lock);

	TORCH_CHECK_VALUE(group->meeting_, "collcomm: the default group has been destroyed");
	return group->meeting_;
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
	bool collectives_ended = poll_until(deadline, [this] { return sequencer_->is_idle(); }) &&
				 collectives_->await_drained(deadline);

	if (!collectives_ended)
		collectives_->abort();
	return mailbox_->finish(deadline) && collectives_ended;
}

Group::Group(GroupParts parts, std::chrono::milliseconds timeout)
    : rank_(collcomm_rank(parts.for_collectives)), size_(collcomm_size(parts.for_collectives)),
      timeout_ms_(to_timeout_ms(timeout)),
      collectives_(std::make_shared<Communicator>(parts.for_collectives)),
      mailbox_(std::make_shared<Mailbox>(parts.for_messages, timeout_ms_)),
      executor_(std::make_shared<Executor>(collectives_, mailbox_, std::move(parts.fence_memory))),
      sequencer_(std::make_shared<Sequencer>(timeout_ms_))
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
	collectives_->close(deadline, timeout_ms_);
	mailbox_->close(deadline);

	std::unique_lock guard(registry_lock);
	std::shared_ptr<Meeting> meeting = std::move(meeting_);

	/* The meeting's end may wait for other hosts. */
	guard.unlock();
}

void Group::shut_down()
{
	if (collectives_->is_inherited())
		return;
	poll_for(timeout_ms_, [this] { return sequencer_->is_idle(); });
	close(Clock::now() + GRACE);
}

void Group::abort()
{
	collectives_->abort();
	mailbox_->communicator().abort();
}

void Group::await_turn(bool queues)
{
	try {
		if (queues)
			sequencer_->await_earlier_callbacks();
		else
			sequencer_->await_turn();
	} catch (...) {
		/* The peers would pair this call with our next. */
		collectives_->abort();
		throw;
	}
}

void Group::refuse(bool queues)
{
	if (closed_ || collectives_->is_inherited())
		return;
	await_turn(queues);
	if (!queues)
		return executor_->refuse();
	sequencer_->submit(rank_, c10d::OpType::UNKNOWN, {},
			   [executor = executor_](const Staging &, Done done) {
				   executor->refuse();
				   done({});
			   });
}

WorkPtr Group::enqueue(c10d::OpType type, Call &call, int timeout_ms)
{
	check_not_inherited();
	return sequencer_->submit(rank_, type, std::move(call.staging),
				  [executor = executor_, steps = std::move(call.steps),
				   timeout_ms](const Staging &staging, Done done) {
					  executor->enqueue(steps, staging, timeout_ms,
							    std::move(done));
				  });
}

WorkPtr Group::run(c10d::OpType type, bool async, std::chrono::milliseconds timeout,
		   c10::function_ref<void(Call &)> describe)
{
	int timeout_ms = timeout == c10d::kUnsetTimeout ? timeout_ms_.load() :
							  to_timeout_ms(timeout);
	/* A callback's call runs at once, and so do the callbacks that it attaches to that call. */
	bool queues = async && !sequencer_->is_in_callback();
	Call call(rank_, size_);

	calls_++;
	try {
		describe(call);
	} catch (...) {
		refuse(queues);
		throw;
	}
	await_turn(queues);
	if (queues)
		return enqueue(type, call, timeout_ms);
	executor_->run(call, timeout_ms);
	/* In that mode c10d files every call's work, and later waits for it unchecked. */
	if (!async && !c10d::allow_inflight_collective_as_graph_input()) {
		call.staging.copy_back();
		return nullptr;
	}

	auto work = c10::make_intrusive<Work>(rank_, type, std::move(call.staging));

	work->end({});
	work->complete_future();
	return work;
}

void Group::check_not_inherited() const
{
	if (collectives_->is_inherited())
		C10_THROW_ERROR(DistBackendError,
				"collcomm: a forked child cannot use its parent's group; "
				"make its own");
}

void Group::check_peer(int peer) const
{
	TORCH_CHECK_VALUE(peer >= 0 && peer < size_, "collcomm: the peer is ", peer,
			  "; it must be 0 to ", size_ - 1);
	check_not_inherited();
}

WorkPtr Group::send(const at::Tensor &tensor, int peer, int tag)
{
	Staging staging;
	char *data = const_cast<char *>(staging.input(tensor));

	check_peer(peer);
	staging.copy_in();
	staging.add_result(tensor);

	auto work = c10::make_intrusive<MessageWork>(rank_, c10d::OpType::SEND, std::move(staging),
						     peer, mailbox_);

	mailbox_->send(peer, { data, tensor.nbytes(), tag, work->completion(message_completer_) });
	return work;
}

WorkPtr Group::receive(const at::Tensor &tensor, int peer, int tag)
{
	Staging staging;
	char *data = staging.output(tensor);

	check_peer(peer);

	auto work = c10::make_intrusive<MessageWork>(rank_, c10d::OpType::RECV, std::move(staging),
						     peer, mailbox_);

	mailbox_->receive(peer,
			  { data, tensor.nbytes(), tag, work->completion(message_completer_) });
	return work;
}

at::Tensor Group::allocate(int64_t bytes)
{
	await_turn(false);

	Communicator::Window window = collectives_->open_window(std::max<int64_t>(bytes, 1));

	return at::from_blob(
		window.memory.get(), { bytes },
		[owner = collectives_, window](void *) { owner->close_window(window); },
		at::TensorOptions(at::kByte));
}

void Group::set_timeout(std::chrono::milliseconds timeout)
{
	timeout_ms_ = to_timeout_ms(timeout);
	mailbox_->set_timeout(timeout_ms_);
	sequencer_->set_timeout(timeout_ms_);
}

void Group::limit_threads(int threads)
{
	executor_->limit_threads(threads);
}

Executor::Stats Group::stats()
{
	return executor_->stats();
}

uint64_t Group::calls() const
{
	return calls_;
}

int Group::status()
{
	int status = collectives_->status();

	return status ? status : mailbox_->status();
}

} // namespace collcomm_torch
