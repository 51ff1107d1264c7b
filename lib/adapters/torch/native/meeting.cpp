// SPDX-License-Identifier: MIT
#include <cerrno>
#include <cstring>

#include "communicator.hpp"
#include "meeting.hpp"

namespace collcomm_torch
{

struct Exchange {
	c10d::Store &store;
	int rank;
	int size;
	std::chrono::milliseconds timeout;
	/* A store can outlive a group, and still hold the keys of one with the same name. */
	int64_t generation;
	int round = 0;
	std::exception_ptr failure = nullptr;

	void allgather(const uint8_t *mine, uint8_t *all, size_t bytes);
};

void Exchange::allgather(const uint8_t *mine, uint8_t *all, size_t bytes)
{
	std::string prefix = c10::str("collcomm/", generation, "/", round++, "/rank");
	std::vector<std::string> keys;

	for (int peer = 0; peer < size; peer++)
		keys.push_back(prefix + std::to_string(peer));
	store.set(keys[rank], std::vector<uint8_t>(mine, mine + bytes));
	store.wait(keys, timeout);
	for (const std::vector<uint8_t> &value : store.multiGet(keys)) {
		TORCH_CHECK(value.size() == bytes,
			    "collcomm: the ranks' builds differ; install the same one on all");
		memcpy(all, value.data(), bytes);
		all += bytes;
	}
}

static int exchange_through_store(const void *mine, void *all, size_t bytes, void *arg)
{
	auto *exchange = static_cast<Exchange *>(arg);

	try {
		exchange->allgather(static_cast<const uint8_t *>(mine), static_cast<uint8_t *>(all),
				    bytes);
		return 0;
	} catch (...) {
		exchange->failure = std::current_exception();
		return -EIO;
	}
}

Meeting meet(c10d::Store &store, int rank, int size, std::chrono::milliseconds timeout)
{
	Exchange exchange = { store, rank, size, timeout,
			      store.add(c10::str("collcomm/meetings/rank", rank), 1) };
	collcomm_config config = COLLCOMM_CONFIG_INIT;
	Meeting meeting = {};

	config.rank = rank;
	config.nranks = size;
	config.root = 0;
	config.timeout_ms = to_timeout_ms(timeout);
	config.exchange = exchange_through_store;
	config.exchange_arg = &exchange;

	int status = collcomm_init(&meeting.for_collectives, &config);

	if (status && exchange.failure)
		std::rethrow_exception(exchange.failure);
	check(status);
	if (collcomm_split(meeting.for_collectives, 0, rank, &meeting.for_messages, nullptr)) {
		std::string message = collcomm_last_error();

		collcomm_destroy(meeting.for_collectives);
		C10_THROW_ERROR(DistBackendError, message);
	}
	return meeting;
}

} // namespace collcomm_torch
