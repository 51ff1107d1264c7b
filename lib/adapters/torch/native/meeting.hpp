/* SPDX-License-Identifier: MIT */
/* Makes a group's communicators. The ranks meet through its store: see rendezvous.py. */
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include <collcomm.h>

namespace collcomm_torch
{

struct Rendezvous {
	/* Returns all ranks' records, each of the size of @record, in rank order. */
	std::function<std::string(const std::string &record)> allgather;
	/* It is called once all ranks are through with the store. */
	std::function<void()> clear;
};

struct Meeting {
	collcomm_comm *for_collectives;
	collcomm_comm *for_messages;
};

Meeting meet(const Rendezvous &rendezvous, int rank, int size, std::chrono::milliseconds timeout);

} // namespace collcomm_torch
