// SPDX-License-Identifier: MIT
#include "api/comm.h"
#include "exec/run.h"
#include "exec/turn.h"

static __always_inline int check_buffer(const char *name, const void *buf, size_t count,
					unsigned int shift)
{
	if (unlikely(!count))
		return 0;
	if (unlikely(!buf))
		return cc_error(-EINVAL, "%s is NULL", name);
	if (unlikely((uintptr_t)buf & ((1U << shift) - 1)))
		return cc_error(-EINVAL, "%s, %p, is not aligned for elements of %u bytes", name,
				buf, 1U << shift);
	if (unlikely((uintptr_t)buf + (count << shift) < (uintptr_t)buf))
		return cc_error(-EINVAL, "%s runs past the end of memory", name);
	return 0;
}

static __always_inline int check_common(size_t count, unsigned int dtype,
					const struct collcomm_stream *stream)
{
	if (unlikely(stream))
		return cc_error(-EINVAL, "stream must be NULL");
	if (unlikely(dtype >= CC_DTYPES))
		return cc_error(-EINVAL, "dtype is %d; it must be 0 to %d", dtype, CC_DTYPES - 1);
	if (unlikely(count > CC_MAX_COUNT))
		return cc_error(-EINVAL, "count is %zu; it must be at most 2^48", count);
	return 0;
}

static __always_inline int check_allreduce(const void *send, const void *recv, size_t count,
					   unsigned int dtype, unsigned int op,
					   const struct cc_kernels *kernels)
{
	unsigned int shift = cc_dtype_shift(dtype);

	if (unlikely(op >= CC_OPS))
		return cc_error(-EINVAL, "op is %d; it must be 0 to %d", op, CC_OPS - 1);
	if (unlikely(!kernels->fold[dtype][op]))
		return cc_error(-EINVAL, "%s takes %s types, and %s is not one", cc_op_name(op),
				op == COLLCOMM_AVG ? "floating-point" : "integer",
				cc_dtype_name(dtype));
	if (unlikely(check_buffer("send", send, count, shift) ||
		     check_buffer("recv", recv, count, shift)))
		return -EINVAL;
	if (unlikely(send != recv && cc_overlap(send, count << shift, recv, count << shift)))
		return cc_error(-EINVAL, "send and recv overlap; they must be equal, or apart");
	return 0;
}

static __cold int refuse(const char *function, struct collcomm_comm *comm,
			 const struct cc_signature *call)
{
	cc_refuse_turn(&comm->engine, call);
	return cc_report(function, -EINVAL);
}

/* Fills in what follows from the buffers and their size. */
static __always_inline void place(struct cc_reduction *reduction, struct collcomm_comm *comm,
				  enum cc_arithmetic arithmetic)
{
	size_t bytes = reduction->count << reduction->output_shift;

	reduction->options = cc_table_find(&comm->engine.table, arithmetic, bytes);
	reduction->distance = bytes >= comm->engine.far_bytes ? CC_FAR : CC_NEAR;
	/* In place, the lines to be written have just been read, and are in the cache already. */
	if (bytes >= comm->engine.streaming_bytes && reduction->input != reduction->output)
		reduction->distance = CC_STREAMED;
	if (reduction->options->zero_copy[false].algorithm == CC_ALGORITHMS)
		return;
	reduction->arithmetic = arithmetic;
	reduction->may_lend = true;
	reduction->input_window =
		cc_find_window(comm, reduction->input, reduction->count << reduction->input_shift);
	reduction->output_window = cc_find_window(comm, reduction->output, bytes);
}

static __always_inline int conclude(const char *function, struct collcomm_comm *comm, int err)
{
	if (unlikely(err))
		return cc_report(function, err);
	cc_end_turn(&comm->engine);
	return 0;
}

static __always_inline enum cc_arithmetic arithmetic_of(enum collcomm_dtype dtype)
{
	if (cc_dtype_is_half(dtype))
		return CC_HALVES;
	return cc_dtype_is_float(dtype) ? CC_FLOATS : CC_INTEGERS;
}

int collcomm_allreduce(const void *send, void *recv, size_t count, enum collcomm_dtype dtype,
		       enum collcomm_op op, struct collcomm_comm *comm,
		       struct collcomm_stream *stream)
{
	struct cc_reduction reduction;
	const struct cc_kernels *kernels;
	int err = cc_check_working(comm);

	if (unlikely(err))
		return cc_report(__func__, err);
	kernels = comm->engine.kernels;
	reduction.call = (struct cc_signature){ .count = count,
						.what = cc_what(CC_ALLREDUCE, dtype, op),
						.turn = comm->engine.turn };
	if (unlikely(check_common(count, dtype, stream) ||
		     check_allreduce(send, recv, count, dtype, op, kernels)))
		return refuse(__func__, comm, &reduction.call);
	reduction.input = send;
	reduction.output = recv;
	reduction.count = count;
	reduction.fold = kernels->fold[dtype][op];
	reduction.partial_fold = kernels->fold[dtype][op == COLLCOMM_AVG ? COLLCOMM_SUM : op];
	reduction.input_shift = cc_dtype_shift(dtype);
	reduction.output_shift = cc_dtype_shift(dtype);
	reduction.period = 0;
	reduction.phase = 0;
	place(&reduction, comm, arithmetic_of(dtype));
	return conclude(__func__, comm, cc_execute(&comm->engine, &reduction));
}

static int check_quant(const int8_t *send, const void *recv, size_t count,
		       const struct collcomm_quant *quant, const struct cc_kernels *kernels)
{
	unsigned int shift = cc_dtype_shift(quant->dtype);
	size_t nscales = count ? quant->channels : 0, noffsets = count && quant->offset;

	if (!kernels->fold_quantized[quant->dtype])
		return cc_error(-EINVAL,
				"quant.dtype is %s; it must be float16, bfloat16 or float32",
				cc_dtype_name(quant->dtype));
	if (quant->flags)
		return cc_error(-EINVAL, "quant.flags is %#x; it must be 0", quant->flags);
	if (!quant->channels || count % quant->channels)
		return cc_error(-EINVAL, "quant.channels is %zu; it must divide the count, %zu",
				quant->channels, count);
	if (check_buffer("send", send, count, 0) || check_buffer("recv", recv, count, shift) ||
	    check_buffer("quant.scale", quant->scale, nscales, shift) ||
	    check_buffer("quant.offset", quant->offset, noffsets, shift))
		return -EINVAL;
	if (cc_overlap(recv, count << shift, send, count) ||
	    cc_overlap(recv, count << shift, quant->scale, nscales << shift) ||
	    cc_overlap(recv, count << shift, quant->offset, noffsets << shift))
		return cc_error(-EINVAL, "recv overlaps send, the scales or the offset");
	return 0;
}

int collcomm_allreduce_quant(const int8_t *send, void *recv, size_t count,
			     const struct collcomm_quant *quant, struct collcomm_comm *comm,
			     struct collcomm_stream *stream)
{
	struct cc_reduction reduction = { .input = (const char *)send,
					  .output = recv,
					  .count = count };
	struct collcomm_quant given = { .dtype = CC_DTYPES };
	int err = cc_check_working(comm);

	if (err)
		return cc_report(__func__, err);
	if (quant)
		given = *quant;
	reduction.call =
		(struct cc_signature){ count, given.channels,
				       cc_what(CC_ALLREDUCE_QUANT, given.dtype, COLLCOMM_SUM),
				       comm->engine.turn };
	if (!quant)
		err = cc_error(-EINVAL, "quant is NULL");
	if (err || check_common(count, given.dtype, stream) ||
	    check_quant(send, recv, count, &given, comm->engine.kernels))
		return refuse(__func__, comm, &reduction.call);
	reduction.fold = comm->engine.kernels->fold_quantized[given.dtype];
	reduction.output_shift = cc_dtype_shift(given.dtype);
	place(&reduction, comm, CC_QUANTIZED);
	return conclude(__func__, comm, cc_execute_quantized(&comm->engine, &reduction, &given));
}
