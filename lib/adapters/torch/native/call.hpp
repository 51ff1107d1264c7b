/* SPDX-License-Identifier: MIT */
/* Checks a collective's tensors, and turns them into calls of the library. It runs nothing. */
#pragma once

#include "staging.hpp"
#include "types.hpp"

namespace collcomm_torch
{

class Call
{
      public:
	using Step = std::function<int(collcomm_comm *, collcomm_stream *)>;
	using Steps = c10::SmallVector<Step, 1>;

	Call(int rank, int size);

	/* Each adds one step. A list has a tensor for each rank, and a single tensor a block. */
	void allreduce(const at::Tensor &tensor, const c10d::ReduceOp &op);
	void allreduce(const at::Tensor &output, const at::Tensor &input, const c10d::ReduceOp &op);
	void reduce(const at::Tensor &tensor, const c10d::ReduceOp &op, int64_t root);
	void broadcast(const at::Tensor &tensor, int64_t root);
	void allgather_single(const at::Tensor &output, const at::Tensor &input);
	void allgather_list(at::TensorList outputs, const at::Tensor &input);
	void reduce_scatter_single(const at::Tensor &output, const at::Tensor &input,
				   const c10d::ReduceOp &op);
	void reduce_scatter_list(const at::Tensor &output, at::TensorList inputs,
				 const c10d::ReduceOp &op);
	void gather_single(const at::Tensor &output, const at::Tensor &input, int64_t root);
	void gather_list(at::TensorList outputs, const at::Tensor &input, int64_t root);
	void scatter(const at::Tensor &output, at::TensorList inputs, int64_t root);
	void alltoall_single(const at::Tensor &output, const at::Tensor &input,
			     at::IntArrayRef output_rows, at::IntArrayRef input_rows);
	void alltoall_list(at::TensorList outputs, at::TensorList inputs);
	void barrier();

	Staging staging;
	Steps steps;

      private:
	using Counts = std::vector<size_t>;

	bool is_root(int64_t root) const;
	void check_blocks(const at::Tensor &whole, const at::Tensor &block) const;
	void check_equal_blocks(at::TensorList list, const at::Tensor &block) const;
	Counts counts_of_list(at::TensorList list) const;
	Counts counts_of_rows(const at::Tensor &tensor, at::IntArrayRef rows) const;
	const char *block_input(const char *whole, const at::Tensor &block);
	void add_gather(const char *send, char *recv, const at::Tensor &block, int root);
	void add_alltoall(const char *send, Counts send_counts, char *recv, Counts recv_counts,
			  Unit unit);

	const int rank_;
	const int size_;
};

} // namespace collcomm_torch
