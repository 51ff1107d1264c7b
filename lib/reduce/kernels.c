// SPDX-License-Identifier: MIT
/* The loops of every fold. This file is built once for each instruction set. */
#include "reduce/element.h"

/* Vectors of a step: enough to hide an add's latency and to pay for the walk over the sources. */
#define UNROLL 4
#define STEP_BYTES ((size_t)UNROLL * VECTOR_BYTES)
#define PREFETCH_BYTES 1024
#define unrolled _Pragma("GCC unroll 4")

_Static_assert(STEP_BYTES / 2 <= CC_SCALE_OVERRUN, "a step's scales must not wrap");

/* Which kernel this is. Constant wherever it is used. */
struct kind {
	enum collcomm_dtype dtype;
	enum collcomm_op op;
	bool quantized;
};

/* Where a kernel has got to. */
struct cursor {
	size_t offset; /* bytes into a destination */
	size_t phase;
	unsigned int nstreamed;
};

static __always_inline size_t source_bytes(struct kind kind, size_t result_bytes)
{
	return kind.quantized ? result_bytes >> cc_dtype_shift(kind.dtype) : result_bytes;
}

static __always_inline struct partial term(struct kind kind, const struct cc_fold *fold,
					   unsigned int source, const char *from, size_t phase)
{
	if (kind.quantized)
		return dequantize(kind.dtype, from, fold->scales[source]->offset,
				  fold->scales[source]->scale + phase);
	return widen(kind.dtype, from);
}

static __always_inline vu32 finish(struct kind kind, const struct cc_fold *fold,
				   struct partial value)
{
	if (kind.op == COLLCOMM_AVG)
		value = divide(kind.dtype, value, fold->divisor);
	return narrow(kind.dtype, kind.quantized, value);
}

/* Folds @bytes, which is less than a vector. */
static __always_inline void fold_scrap(struct kind kind, const struct cc_fold *fold,
				       const struct cursor *at, size_t bytes)
{
	size_t offset = source_bytes(kind, at->offset), length = source_bytes(kind, bytes);
	vu32 raw = load_partial((const char *)fold->src[0] + offset, length);
	struct partial value = term(kind, fold, 0, (const char *)&raw, at->phase);

	for (unsigned int i = 1; i < fold->nsrc; i++) {
		raw = load_partial((const char *)fold->src[i] + offset, length);
		value = combine(kind.dtype, kind.op, value,
				term(kind, fold, i, (const char *)&raw, at->phase));
	}
	raw = finish(kind, fold, value);
	for (unsigned int i = 0; i < fold->ndst; i++)
		store_partial((char *)fold->dst[i] + at->offset, raw, bytes);
}

static __always_inline void prefetch_source(const char *from, size_t bytes)
{
	unrolled for (size_t line = 0; line < bytes; line += CC_LINE)
		__builtin_prefetch(from + line + PREFETCH_BYTES, 0);
}

static __always_inline void prefetch_destination(char *to, size_t bytes)
{
	unrolled for (size_t line = 0; line < bytes; line += CC_LINE)
		__builtin_prefetch(to + line + PREFETCH_BYTES, 1);
}

static __always_inline void store_vectors(const struct cc_fold *fold, const struct cursor *at,
					  const vu32 *results, size_t vectors)
{
	for (unsigned int i = 0; i < fold->ndst; i++) {
		char *to = (char *)fold->dst[i] + at->offset;

		if (i < at->nstreamed && !((uintptr_t)to % VECTOR_BYTES)) {
			unrolled for (size_t v = 0; v < vectors; v++)
				store_streaming(to + v * VECTOR_BYTES, results[v]);
			continue;
		}
		if (fold->prefetch)
			prefetch_destination(to, vectors * VECTOR_BYTES);
		unrolled for (size_t v = 0; v < vectors; v++)
			store(to + v * VECTOR_BYTES, results[v]);
	}
}

/* Reads all sources before it writes, which is what lets a destination be a source. */
static __always_inline void fold_vectors(struct kind kind, const struct cc_fold *fold,
					 const struct cursor *at, size_t vectors)
{
	size_t offset = source_bytes(kind, at->offset), stride = source_bytes(kind, VECTOR_BYTES);
	const char *from = (const char *)fold->src[0] + offset;
	struct partial values[UNROLL];
	vu32 results[UNROLL];

	if (fold->prefetch)
		prefetch_source(from, vectors * stride);
	unrolled for (size_t v = 0; v < vectors; v++)
		values[v] = term(kind, fold, 0, from + v * stride, at->phase + v * stride);
	for (unsigned int i = 1; i < fold->nsrc; i++) {
		from = (const char *)fold->src[i] + offset;
		if (fold->prefetch)
			prefetch_source(from, vectors * stride);
		unrolled for (size_t v = 0; v < vectors; v++)
			values[v] = combine(kind.dtype, kind.op, values[v],
					    term(kind, fold, i, from + v * stride,
						 at->phase + v * stride));
	}
	unrolled for (size_t v = 0; v < vectors; v++)
		results[v] = finish(kind, fold, values[v]);
	store_vectors(fold, at, results, vectors);
}

static __always_inline void advance(struct kind kind, const struct cc_fold *fold,
				    struct cursor *at, size_t bytes)
{
	at->offset += bytes;
	if (!kind.quantized || fold->period == 1)
		return;
	at->phase += source_bytes(kind, bytes);
	if (at->phase >= fold->period)
		at->phase %= fold->period;
}

static __always_inline void fold_all(struct kind kind, const struct cc_fold *request)
{
	/* A copy, which the compiler can keep in registers across the stores. */
	const struct cc_fold fold = *request;
	size_t size = fold.count << cc_dtype_shift(kind.dtype);
	struct cursor at = { .phase = kind.quantized ? fold.phase : 0 };

	if (fold.nstreamed && size >= STEP_BYTES) {
		size_t head = -(uintptr_t)fold.dst[0] % VECTOR_BYTES;

		if (head)
			fold_scrap(kind, &fold, &at, head);
		advance(kind, &fold, &at, head);
		at.nstreamed = fold.nstreamed;
	}
	for (; size - at.offset >= STEP_BYTES; advance(kind, &fold, &at, STEP_BYTES))
		fold_vectors(kind, &fold, &at, UNROLL);
	for (; size - at.offset >= VECTOR_BYTES; advance(kind, &fold, &at, VECTOR_BYTES))
		fold_vectors(kind, &fold, &at, 1);
	if (at.offset < size)
		fold_scrap(kind, &fold, &at, size - at.offset);
	/* Streaming stores escape the release in cc_ring(), which pairs with cc_rung(). */
	if (at.nstreamed)
		streaming_fence();
}

static __always_inline vu32 widen_in_order(enum collcomm_dtype dtype, const void *from)
{
	if (dtype == COLLCOMM_FLOAT16)
		return (vu32)widen_f16(from);
	return dtype == COLLCOMM_BFLOAT16 ? widen_u16(from) << 16 : load(from);
}

static void widen_scales(float *dst, const void *src, size_t count, enum collcomm_dtype dtype)
{
	unsigned int shift = cc_dtype_shift(dtype);
	vu32 raw, wide;
	size_t i;

	for (i = 0; count - i >= FLOAT_LANES; i += FLOAT_LANES) {
		wide = widen_in_order(dtype, (const char *)src + (i << shift));
		if (differ(wide, load(dst + i)))
			store(dst + i, wide);
	}
	if (i == count)
		return;
	raw = load_partial((const char *)src + (i << shift), (count - i) << shift);
	wide = widen_in_order(dtype, &raw);
	if (differ(wide, load_partial(dst + i, (count - i) * sizeof(float))))
		store_partial(dst + i, wide, (count - i) * sizeof(float));
}

/* clang-format off */
#define KERNEL(type, op)								\
	static void fold_##type##_##op(const struct cc_fold *fold)			\
	{										\
		fold_all((struct kind){ COLLCOMM_##type, COLLCOMM_##op, false }, fold);	\
	}

#define QUANTIZED_KERNEL(type)								\
	static void fold_quantized_##type(const struct cc_fold *fold)			\
	{										\
		fold_all((struct kind){ COLLCOMM_##type, COLLCOMM_SUM, true }, fold);	\
	}

#define ORDER_KERNELS(type) KERNEL(type, MAX) KERNEL(type, MIN)
#define NUMBER_KERNELS(type) KERNEL(type, SUM) KERNEL(type, PROD) ORDER_KERNELS(type)

/* Only max and min depend on the sign. */
#define INTEGER_KERNELS(bits)								\
	NUMBER_KERNELS(UINT##bits) ORDER_KERNELS(INT##bits)				\
	KERNEL(UINT##bits, BAND) KERNEL(UINT##bits, BOR) KERNEL(UINT##bits, BXOR)
#define FLOAT_KERNELS(type) NUMBER_KERNELS(type) KERNEL(type, AVG)

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
FLOAT_KERNELS(FLOAT16)
FLOAT_KERNELS(BFLOAT16)
FLOAT_KERNELS(FLOAT32)
FLOAT_KERNELS(FLOAT64)
QUANTIZED_KERNEL(FLOAT16)
QUANTIZED_KERNEL(BFLOAT16)
QUANTIZED_KERNEL(FLOAT32)

#define ENTRY(type, op) [COLLCOMM_##op] = fold_##type##_##op
#define INTEGER_ROW(type, twin)								\
	[COLLCOMM_##type] = { ENTRY(twin, SUM), ENTRY(twin, PROD), ENTRY(type, MAX),	\
			      ENTRY(type, MIN), ENTRY(twin, BAND), ENTRY(twin, BOR),	\
			      ENTRY(twin, BXOR) }
#define FLOAT_ROW(type)									\
	[COLLCOMM_##type] = { ENTRY(type, SUM), ENTRY(type, PROD), ENTRY(type, MAX),	\
			      ENTRY(type, MIN), ENTRY(type, AVG) }

const struct cc_kernels KERNELS = {
	.name = ISA_NAME,
	.fold = {
		INTEGER_ROW(INT8, UINT8),	INTEGER_ROW(UINT8, UINT8),
		INTEGER_ROW(INT16, UINT16),	INTEGER_ROW(UINT16, UINT16),
		INTEGER_ROW(INT32, UINT32),	INTEGER_ROW(UINT32, UINT32),
		INTEGER_ROW(INT64, UINT64),	INTEGER_ROW(UINT64, UINT64),
		FLOAT_ROW(FLOAT16),		FLOAT_ROW(BFLOAT16),
		FLOAT_ROW(FLOAT32),		FLOAT_ROW(FLOAT64),
	},
	.fold_quantized = {
		[COLLCOMM_FLOAT16] = fold_quantized_FLOAT16,
		[COLLCOMM_BFLOAT16] = fold_quantized_BFLOAT16,
		[COLLCOMM_FLOAT32] = fold_quantized_FLOAT32,
	},
	.widen = widen_scales,
};

/* clang-format on */
