// SPDX-License-Identifier: MIT
#include <cerrno>
#include <cstring>

#include <c10/util/Exception.h>

#include "communicator.hpp"
#include "meeting.hpp"

namespace collcomm_torch
{

struct Exchange {
	const Rendezvous &rendezvous;
	size_t size;
	std::exception_ptr failure = nullptr;
};

static int exchange_through_store(const void *mine, void *all, size_t bytes, void *arg)
{
	auto *exchange = static_cast<Exchange *>(arg);

	/* The library goes on to its next round after a failure, which must not wait again. */
	if (exchange->failure)
		return -EIO;
	try {
		std::string records =
			exchange->rendezvous.allgather({ static_cast<const char *>(mine), bytes });

		TORCH_INTERNAL_ASSERT(records.size() == exchange->size * bytes);
		memcpy(all, records.data(), records.size());
		return 0;
	} catch (...) {
		exchange->failure = std::current_exception();
		return -EIO;
	}
}

Meeting meet(const Rendezvous &rendezvous, int rank, int size, std::chrono::milliseconds timeout)
{
	Exchange exchange = { rendezvous, size_t(size) };
	collcomm_config config = COLLCOMM_CONFIG_INIT;
	Meeting meeting = {};

	config.rank = rank;
	config.nranks = size;
	config.root = 0;
	config.timeout_ms = to_timeout_ms(timeout);
	config.exchange = exchange_through_store;
	config.exchange_arg = &exchange;
	/* Anybody who can reach a store can read it and write to it. */
	config.flags = COLLCOMM_CONFIG_UNTRUSTED_EXCHANGE;

	int status = collcomm_init(&meeting.for_collectives, &config);

	if (status && exchange.failure)
		std::rethrow_exception(exchange.failure);
	check(status);
	try {
		check(collcomm_split(meeting.for_collectives, 0, rank, &meeting.for_messages,
				     nullptr));
		rendezvous.clear();
	} catch (...) {
		collcomm_destroy(meeting.for_messages);
		collcomm_destroy(meeting.for_collectives);
		throw;
	}
	return meeting;
}

} // namespace collcomm_torch
