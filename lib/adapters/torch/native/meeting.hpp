/* SPDX-License-Identifier: MIT */
/* Ranks meet through their process group's store. */
#pragma once

#include <torch/csrc/distributed/c10d/Store.hpp>

#include <collcomm.h>

namespace collcomm_torch
{

struct Meeting {
	collcomm_comm *for_collectives;
	collcomm_comm *for_messages;
};

Meeting meet(c10d::Store &store, int rank, int size, std::chrono::milliseconds timeout);

} // namespace collcomm_torch
