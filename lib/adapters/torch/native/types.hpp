/* SPDX-License-Identifier: MIT */
/* PyTorch's types and reductions, in the library's terms. */
#pragma once

#include <torch/csrc/distributed/c10d/Types.hpp>

#include <collcomm.h>

namespace collcomm_torch
{

/* What a tensor travels as: its own type, a complex number's parts, or else bytes. */
struct Unit {
	collcomm_dtype dtype;
	size_t bytes;

	size_t count(const at::Tensor &tensor) const
	{
		return tensor.nbytes() / bytes;
	}
};

struct Reduction {
	Unit unit;
	collcomm_op op;
	/* Multiplies this rank's input first. */
	std::optional<double> factor;
};

Unit unit_of(const at::Tensor &tensor);
/* Throws for a pair that has no meaning, or that the library cannot compute. */
Reduction reduction_of(const c10d::ReduceOp &op, const at::Tensor &tensor);

} // namespace collcomm_torch
