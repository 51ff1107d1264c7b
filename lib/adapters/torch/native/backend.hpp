/* SPDX-License-Identifier: MIT */
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "group.hpp"

namespace collcomm_torch
{

c10::intrusive_ptr<c10d::Backend> make_backend(std::shared_ptr<Group> group, int rank, int size);

}
