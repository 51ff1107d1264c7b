/* SPDX-License-Identifier: MIT */
/* Small helpers under their kernel names. */
#ifndef CC_BASE_UTIL_H
#define CC_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CC_LINE 64
/* CPUs fetch lines in pairs, so what different ranks write is kept this far apart. */
#define CC_APART (2 * CC_LINE)
#define CC_KIB ((size_t)1 << 10)
#define CC_MIB ((size_t)1 << 20)
#define CC_MAX_RANKS 16384
#define CC_MAX_HOST_RANKS 512

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif
#define container_of(ptr, type, member) ((type *)cc_displace((ptr), -offsetof(type, member)))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

#ifndef __always_inline
#define __always_inline inline __attribute__((always_inline))
#endif
#define __cold __attribute__((cold, noinline))
#define __aligned(bytes) __attribute__((aligned(bytes)))
#ifndef __printf
#define __printf(format_arg, first_arg) __attribute__((format(printf, format_arg, first_arg)))
#endif

/* An address that may go unused: so @base may be NULL, and the sum outside any object. */
static __always_inline char *cc_displace(const void *base, size_t bytes)
{
	return (char *)((uintptr_t)base + bytes); /* NOLINT(performance-no-int-to-ptr) */
}

static inline size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
	return a > b ? a : b;
}

static inline size_t div_round_up(size_t value, size_t divisor)
{
	return (value + divisor - 1) / divisor;
}

/* @unit is a power of two. */
static inline size_t align_up(size_t value, size_t unit)
{
	return (value + unit - 1) & ~(unit - 1);
}

static inline size_t rounddown_pow_of_two(size_t value)
{
	return (size_t)1 << (63 - __builtin_clzll(value));
}

/* Whether a wrapping counter has got to @mark. */
static inline bool cc_reached(uint32_t counter, uint32_t mark)
{
	return (int32_t)(counter - mark) >= 0;
}

static inline bool cc_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
	return a_bytes && b_bytes && (uintptr_t)a < (uintptr_t)b + b_bytes &&
	       (uintptr_t)b < (uintptr_t)a + a_bytes;
}

/* Whether @length bytes at @offset lie within @size bytes. */
static inline bool cc_fits(size_t offset, size_t length, size_t size)
{
	return offset <= size && length <= size - offset;
}

#endif
