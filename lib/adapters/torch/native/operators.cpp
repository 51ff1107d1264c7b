// SPDX-License-Identifier: MIT
/* torch.ops.collcomm. They run in their caller, and name a group, as graphs hold no objects. */
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "group.hpp"

namespace collcomm_torch
{

static c10d::ReduceOp parse_op(std::string_view name)
{
	using enum c10d::ReduceOp::RedOpType;
	static constexpr std::pair<std::string_view, c10d::ReduceOp::RedOpType> NAMES[] = {
		{ "sum", SUM }, { "avg", AVG },	  { "product", PRODUCT }, { "min", MIN },
		{ "max", MAX }, { "band", BAND }, { "bor", BOR },	  { "bxor", BXOR },
	};

	for (const auto &[known, op] : NAMES)
		if (name == known)
			return op;
	C10_THROW_ERROR(ValueError,
			c10::str("collcomm: the op is '", name, "'; it must be sum, avg, ",
				 "product, min, max, band, bor or bxor"));
}

static at::Tensor all_reduce(const at::Tensor &input, std::string_view op, std::string_view group)
{
	at::Tensor output = at::empty(input.sizes(), input.options());

	Group::find(std::string(group))
		->run(c10d::OpType::ALLREDUCE, false, c10d::kUnsetTimeout,
		      [&](Call &call) { call.allreduce(output, input, parse_op(op)); });
	return output;
}

static void all_reduce_in_place(const at::Tensor &tensor, std::string_view op,
				std::string_view group)
{
	Group::find(std::string(group))
		->run(c10d::OpType::ALLREDUCE, false, c10d::kUnsetTimeout,
		      [&](Call &call) { call.allreduce(tensor, parse_op(op)); });
	/* So that autograd notices if it had saved the old values. */
	if (!tensor.is_inference())
		tensor.unsafeGetTensorImpl()->bump_version();
}

TORCH_LIBRARY(collcomm, library)
{
	library.def("all_reduce(Tensor input, str op='sum', str group='') -> Tensor");
	library.def("all_reduce_(Tensor(a!) tensor, str op='sum', str group='') -> ()");
	library.impl("all_reduce", c10::DispatchKey::CPU, all_reduce);
	library.impl("all_reduce_", c10::DispatchKey::CPU, all_reduce_in_place);
	/* Staging handles lazy views itself, and PyTorch's fallback needs an operator's result. */
	for (c10::DispatchKey key : { c10::DispatchKey::Conjugate, c10::DispatchKey::Negative })
		library.impl("all_reduce_", key, torch::CppFunction::makeFallthrough());
}

} // namespace collcomm_torch
