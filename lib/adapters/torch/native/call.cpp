// SPDX-License-Identifier: MIT
#include "call.hpp"

namespace collcomm_torch
{

static bool all_equal(const std::vector<size_t> &counts)
{
	return std::equal(counts.begin() + 1, counts.end(), counts.begin());
}

Call::Call(int rank, int size) : rank_(rank), size_(size)
{
}

bool Call::is_root(int64_t root) const
{
	TORCH_CHECK_VALUE(root >= 0 && root < size_, "collcomm: the root is ", root,
			  "; it must be 0 to ", size_ - 1);
	return root == rank_;
}

void Call::check_blocks(const at::Tensor &whole, const at::Tensor &block) const
{
	check_tensor(whole);
	check_tensor(block);
	check_same_type(whole, block);
	TORCH_CHECK_VALUE(whole.numel() == size_ * block.numel(), "collcomm: a tensor has ",
			  whole.numel(), " elements; it must have ", block.numel(), " for each of ",
			  size_, " ranks");
}

static void check_block(const at::Tensor &listed, const at::Tensor &block)
{
	TORCH_CHECK_VALUE(listed.numel() == block.numel(), "collcomm: a tensor of the list has ",
			  listed.numel(), " elements; it must have ", block.numel());
}

void Call::check_equal_blocks(at::TensorList list, const at::Tensor &block) const
{
	counts_of_list(list);
	for (const at::Tensor &tensor : list)
		check_block(tensor, block);
}

Call::Counts Call::counts_of_list(at::TensorList list) const
{
	Counts counts;

	TORCH_CHECK_VALUE(list.size() == size_t(size_), "collcomm: a list has ", list.size(),
			  " tensors; it must have one for each of ", size_, " ranks");
	for (const at::Tensor &tensor : list) {
		check_tensor(tensor);
		counts.push_back(unit_of(tensor).count(tensor));
	}
	return counts;
}

/* With no @rows, all ranks get equally many. */
Call::Counts Call::counts_of_rows(const at::Tensor &tensor, at::IntArrayRef rows) const
{
	int64_t all_rows = tensor.dim() ? tensor.size(0) : 1, rows_left = all_rows;
	size_t count = unit_of(tensor).count(tensor);
	Counts counts;

	if (rows.empty()) {
		TORCH_CHECK_VALUE(all_rows % size_ == 0, "collcomm: ", all_rows,
				  " rows do not divide among ", size_, " ranks; give split sizes");
		return Counts(size_, count / size_);
	}
	for (int64_t share : rows) {
		if (share < 0 || share > rows_left)
			break;
		rows_left -= share;
		counts.push_back(share ? count / all_rows * share : 0);
	}
	TORCH_CHECK_VALUE(rows.size() == size_t(size_) && counts.size() == rows.size() &&
				  !rows_left,
			  "collcomm: the split sizes are ", rows, "; there must be ", size_,
			  ", which add up to ", all_rows);
	return counts;
}

/* The input of a call that gathers into @whole. */
const char *Call::block_input(const char *whole, const at::Tensor &block)
{
	const char *send = staging.input(block);
	size_t bytes = block.nbytes();

	return staging.clear_of(whole, size_ * bytes, send, bytes, send == whole + rank_ * bytes);
}

void Call::allreduce(const at::Tensor &tensor, const c10d::ReduceOp &op)
{
	Reduction how = reduction_of(op, tensor);
	char *data = staging.input_and_output(tensor, how.factor);
	size_t count = how.unit.count(tensor);

	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		return collcomm_allreduce(data, data, count, how.unit.dtype, how.op, comm, stream);
	});
}

void Call::allreduce(const at::Tensor &output, const at::Tensor &input, const c10d::ReduceOp &op)
{
	Reduction how = reduction_of(op, input);
	const char *send = staging.input(input, how.factor);
	char *recv = staging.output(output);
	size_t count = how.unit.count(input);

	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		return collcomm_allreduce(send, recv, count, how.unit.dtype, how.op, comm, stream);
	});
}

void Call::reduce(const at::Tensor &tensor, const c10d::ReduceOp &op, int64_t root)
{
	Reduction how = reduction_of(op, tensor);
	char *recv = is_root(root) ? staging.input_and_output(tensor, how.factor) : nullptr;
	const char *send = is_root(root) ? recv : staging.input(tensor, how.factor);
	size_t count = how.unit.count(tensor);

	if (!is_root(root))
		staging.add_result(tensor);
	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		return collcomm_reduce(send, recv, count, how.unit.dtype, how.op, root, comm,
				       stream);
	});
}

void Call::broadcast(const at::Tensor &tensor, int64_t root)
{
	/* In place, the root's memory is only read. */
	char *data = is_root(root) ? const_cast<char *>(staging.input(tensor)) :
				     staging.output(tensor);
	Unit unit = unit_of(tensor);
	size_t count = unit.count(tensor);

	if (is_root(root))
		staging.add_result(tensor);
	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		return collcomm_broadcast(data, data, count, unit.dtype, root, comm, stream);
	});
}

void Call::allgather_single(const at::Tensor &output, const at::Tensor &input)
{
	check_blocks(output, input);

	char *recv = staging.output(output);
	const char *send = block_input(recv, input);
	Unit unit = unit_of(input);
	size_t count = unit.count(input);

	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		return collcomm_allgather(send, recv, count, unit.dtype, comm, stream);
	});
}

void Call::allgather_list(at::TensorList outputs, const at::Tensor &input)
{
	Counts counts = counts_of_list(outputs);
	const char *send = staging.input(input);
	char *recv = staging.joined_output(outputs, input);
	collcomm_dtype dtype = unit_of(input).dtype;

	check_block(outputs[rank_], input);
	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		if (all_equal(counts))
			return collcomm_allgather(send, recv, counts[0], dtype, comm, stream);
		return collcomm_allgatherv(send, recv, counts.data(), nullptr, dtype, comm, stream);
	});
}

void Call::reduce_scatter_single(const at::Tensor &output, const at::Tensor &input,
				 const c10d::ReduceOp &op)
{
	check_blocks(input, output);

	Reduction how = reduction_of(op, input);
	const char *send = staging.input(input, how.factor);
	char *recv = staging.output(output);
	size_t count = how.unit.count(output), bytes = output.nbytes();

	send = staging.clear_of(recv, bytes, send, size_ * bytes, recv == send + rank_ * bytes);
	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		return collcomm_reduce_scatter(send, recv, count, how.unit.dtype, how.op, comm,
					       stream);
	});
}

void Call::reduce_scatter_list(const at::Tensor &output, at::TensorList inputs,
			       const c10d::ReduceOp &op)
{
	Counts counts = counts_of_list(inputs);
	Reduction how = reduction_of(op, output);
	const char *send = staging.joined_input(inputs, output, how.factor);
	char *recv = staging.output(output);

	check_block(inputs[rank_], output);
	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		if (all_equal(counts))
			return collcomm_reduce_scatter(send, recv, counts[0], how.unit.dtype,
						       how.op, comm, stream);
		return collcomm_reduce_scatterv(send, recv, counts.data(), nullptr, how.unit.dtype,
						how.op, comm, stream);
	});
}

void Call::add_gather(const char *send, char *recv, const at::Tensor &block, int root)
{
	Unit unit = unit_of(block);
	size_t count = unit.count(block);

	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		return collcomm_gather(send, recv, count, unit.dtype, root, comm, stream);
	});
}

void Call::gather_single(const at::Tensor &output, const at::Tensor &input, int64_t root)
{
	if (!is_root(root))
		return add_gather(staging.input(input), nullptr, input, root);
	check_blocks(output, input);

	char *recv = staging.output(output);

	add_gather(block_input(recv, input), recv, input, root);
}

void Call::gather_list(at::TensorList outputs, const at::Tensor &input, int64_t root)
{
	const char *send = staging.input(input);

	if (!is_root(root))
		return add_gather(send, nullptr, input, root);
	check_equal_blocks(outputs, input);
	add_gather(send, staging.joined_output(outputs, input), input, root);
}

void Call::scatter(const at::Tensor &output, at::TensorList inputs, int64_t root)
{
	char *recv = staging.output(output);
	const char *send = nullptr;
	Unit unit = unit_of(output);
	size_t count = unit.count(output);

	if (is_root(root)) {
		check_equal_blocks(inputs, output);
		send = staging.joined_input(inputs, output);
	}
	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		return collcomm_scatter(send, recv, count, unit.dtype, root, comm, stream);
	});
}

/* Always the uneven form: a rank whose own counts are equal cannot know that its peers' are. */
void Call::add_alltoall(const char *send, Counts send_counts, char *recv, Counts recv_counts,
			Unit unit)
{
	steps.push_back([=](collcomm_comm *comm, collcomm_stream *stream) {
		return collcomm_alltoallv(send, send_counts.data(), nullptr, recv,
					  recv_counts.data(), nullptr, unit.dtype, comm, stream);
	});
}

void Call::alltoall_single(const at::Tensor &output, const at::Tensor &input,
			   at::IntArrayRef output_rows, at::IntArrayRef input_rows)
{
	const char *send = staging.input(input);
	char *recv = staging.output(output);

	check_same_type(output, input);
	send = staging.clear_of(recv, output.nbytes(), send, input.nbytes());
	add_alltoall(send, counts_of_rows(input, input_rows), recv,
		     counts_of_rows(output, output_rows), unit_of(input));
}

void Call::alltoall_list(at::TensorList outputs, at::TensorList inputs)
{
	Counts send_counts = counts_of_list(inputs), recv_counts = counts_of_list(outputs);
	const char *send = staging.joined_input(inputs, inputs[0]);

	add_alltoall(send, send_counts, staging.joined_output(outputs, inputs[0]), recv_counts,
		     unit_of(inputs[0]));
}

void Call::barrier()
{
	steps.push_back(collcomm_barrier);
}

} // namespace collcomm_torch
