/* SPDX-License-Identifier: MIT */
/*
 * What each type and operation does to one vector of elements: widen, combine, round.
 * Types and operations are constants wherever these are inlined.
 */
#ifndef CC_REDUCE_ELEMENT_H
#define CC_REDUCE_ELEMENT_H

#include "reduce/types.h"
#include "reduce/vector.h"

#define BY_WIDTH(shift, a, operator, b)                       \
	((shift) == 0 ? (vu32)((vu8)(a) operator(vu8)(b)) :   \
	 (shift) == 1 ? (vu32)((vu16)(a) operator(vu16)(b)) : \
	 (shift) == 2 ? (vu32)((vu32)(a) operator(vu32)(b)) : \
			(vu32)((vu64)(a) operator(vu64)(b)))

static __always_inline vu32 integer_greater(enum collcomm_dtype dtype, vu32 a, vu32 b)
{
	switch (dtype) {
	case COLLCOMM_INT8:
		return (vu32)((vs8)a > (vs8)b);
	case COLLCOMM_INT16:
		return (vu32)((vs16)a > (vs16)b);
	case COLLCOMM_INT32:
		return (vu32)((vs32)a > (vs32)b);
	case COLLCOMM_INT64:
		return (vu32)((vs64)a > (vs64)b);
	default:
		return BY_WIDTH(cc_dtype_shift(dtype), a, >, b);
	}
}

static __always_inline vu32 combine_integers(enum collcomm_dtype dtype, enum collcomm_op op, vu32 a,
					     vu32 b)
{
	switch (op) {
	case COLLCOMM_SUM:
		return BY_WIDTH(cc_dtype_shift(dtype), a, +, b);
	case COLLCOMM_PROD:
		return BY_WIDTH(cc_dtype_shift(dtype), a, *, b);
	case COLLCOMM_MAX:
		return pick(integer_greater(dtype, a, b), a, b);
	case COLLCOMM_MIN:
		return pick(integer_greater(dtype, a, b), b, a);
	case COLLCOMM_BAND:
		return a & b;
	case COLLCOMM_BOR:
		return a | b;
	default:
		return a ^ b;
	}
}

#define BY_PRECISION(is_double, a, operator, b) \
	((is_double) ? (vf32)((vf64)(a) operator(vf64)(b)) : (vf32)((a) operator(b)))

static __always_inline vf32 combine_floats(bool is_double, enum collcomm_op op, vf32 a, vf32 b)
{
	vu32 above, below;

	if (op == COLLCOMM_SUM || op == COLLCOMM_AVG)
		return BY_PRECISION(is_double, a, +, b);
	if (op == COLLCOMM_PROD)
		return BY_PRECISION(is_double, a, *, b);
	/*
	 * Equal values set both masks, and their sign bits then put -0 below +0. A NaN sets
	 * neither, which gives all ones: a NaN again.
	 */
	above = (vu32)BY_PRECISION(is_double, a, >=, b);
	below = (vu32)BY_PRECISION(is_double, a, <=, b);
	if (op == COLLCOMM_MAX)
		return (vf32)(((vu32)a | ~above) & ((vu32)b | ~below));
	return (vf32)(((vu32)a & below) | ((vu32)b & above) | ~(above | below));
}

static __always_inline struct partial combine(enum collcomm_dtype dtype, enum collcomm_op op,
					      struct partial a, struct partial b)
{
	if (!cc_dtype_is_float(dtype)) {
		a.first = (vf32)combine_integers(dtype, op, (vu32)a.first, (vu32)b.first);
		return a;
	}
	a.first = combine_floats(dtype == COLLCOMM_FLOAT64, op, a.first, b.first);
	if (cc_dtype_is_half(dtype))
		a.second = combine_floats(false, op, a.second, b.second);
	return a;
}

/* bfloat16 splits into its even and odd elements, which needs no shuffle. */
static __always_inline struct partial widen(enum collcomm_dtype dtype, const char *from)
{
	if (dtype == COLLCOMM_FLOAT16)
		return (struct partial){ widen_f16(from), widen_f16(from + VECTOR_BYTES / 2) };
	if (dtype == COLLCOMM_BFLOAT16)
		return (struct partial){ (vf32)(load(from) << 16),
					 (vf32)(load(from) & 0xffff0000) };
	return (struct partial){ .first = (vf32)load(from) };
}

static __always_inline vu32 widen_in_order(enum collcomm_dtype dtype, const void *from)
{
	if (dtype == COLLCOMM_FLOAT16)
		return (vu32)widen_f16(from);
	return dtype == COLLCOMM_BFLOAT16 ? widen_u16(from) << 16 : load(from);
}

/* Shortcuts that a quantized sum may take, where they change no bit. */
struct shortcuts {
	bool no_offsets;
	bool exact_products; /* so fusing one with the next addition skips no rounding */
};

/* Adds one rank's term to @sum, or with NULL starts one. */
static __always_inline vf32 dequantize(struct shortcuts shortcuts, const char *from, float offset,
				       const float *scale, const vf32 *sum)
{
	vf32 values = shortcuts.no_offsets ? widen_s8(from) : widen_s8(from) + offset;

	if (!sum)
		return values * (vf32)load(scale);
	if (shortcuts.exact_products)
		return multiply_add(values, (vf32)load(scale), *sum);
	return *sum + values * (vf32)load(scale);
}

static __always_inline struct partial divide(enum collcomm_dtype dtype, struct partial sum,
					     unsigned int divisor)
{
	if (dtype == COLLCOMM_FLOAT64)
		sum.first = (vf32)((vf64)sum.first / (double)divisor);
	else
		sum.first /= (float)divisor;
	if (cc_dtype_is_half(dtype))
		sum.second /= (float)divisor;
	return sum;
}

static __always_inline vf32 quieten(bool is_double, vf32 value)
{
	vu32 quiet = is_double ? (vu32)((vu64){} + QUIET_NAN_F64) : (vu32){} + QUIET_NAN_F32;

	return (vf32)pick((vu32)BY_PRECISION(is_double, value, !=, value), quiet, (vu32)value);
}

/* Makes every NaN in @count finished vectors the positive quiet one. */
static __always_inline void quieten_all(enum collcomm_dtype dtype, struct partial *values,
					size_t count)
{
	/* The 16-bit types are bound by arithmetic, and NaNs are rare. */
	if (!cc_dtype_is_float(dtype) ||
	    (cc_dtype_is_half(dtype) && likely(!may_hold_nan(values, count))))
		return;
	for_each_unrolled(v, count) {
		values[v].first = quieten(dtype == COLLCOMM_FLOAT64, values[v].first);
		if (cc_dtype_is_half(dtype))
			values[v].second = quieten(false, values[v].second);
	}
}

/* Rounds float32 values, given as their upper and lower halves, to nearest even. */
static __always_inline vu32 round_to_bf16(vu32 upper, vu32 lower)
{
	/* An odd value's tie becomes more than a half, and nothing else crosses it. */
	return (vu32)round_up((vu16)upper, (vu16)(lower | (upper & 0x10001)));
}

/* What to store for a finished fold. @in_order says that its halves are not even and odd. */
static __always_inline vu32 narrow(enum collcomm_dtype dtype, bool in_order, struct partial value)
{
	vu32 first = (vu32)value.first, second = (vu32)value.second;

	if (!cc_dtype_is_half(dtype))
		return first;
	if (dtype == COLLCOMM_FLOAT16)
		return narrow_f16(value.first, value.second);
	if (in_order)
		return round_to_bf16(pack_u16(first >> 16, second >> 16), pack_u16(first, second));
	return round_to_bf16(first >> 16 | (second & 0xffff0000), (first & 0xffff) | second << 16);
}

#endif
