// SPDX-License-Identifier: MIT
#include "api/collective.h"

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
	if (cc_check_buffer("send", send, count, 0) ||
	    cc_check_buffer("recv", recv, count, shift) ||
	    cc_check_buffer("quant.scale", quant->scale, nscales, shift) ||
	    cc_check_buffer("quant.offset", quant->offset, noffsets, shift))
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
	struct collcomm_quant given = { .dtype = CC_DTYPES };
	struct cc_call call = { .buffer = { (char *)send, recv }, count, .quant = &given };
	int err = cc_check_entry(comm);

	if (err)
		return cc_reject(__func__, err);
	if (quant)
		given = *quant;
	call.signature = (struct cc_signature){ count, given.channels,
						.what = cc_what(CC_ALLREDUCE_QUANT, given.dtype,
								COLLCOMM_SUM) };
	if (!quant)
		err = cc_error(-EINVAL, "quant is NULL");
	if (err || cc_check_stream(stream) || cc_check_elements(count, given.dtype) ||
	    check_quant(send, recv, count, &given, comm->core.kernels))
		return cc_refuse(__func__, -EINVAL, comm, call.signature);
	call.fold = comm->core.kernels->fold_quantized[given.dtype];
	call.shift[CC_OUT] = cc_dtype_shift(given.dtype);
	call.arithmetic = CC_QUANTIZED;
	return cc_dispatch(__func__, comm, &call, stream);
}
