/* SPDX-License-Identifier: MIT */
/*
 * The kernels need rounding to nearest, subnormals kept and traps off. Reading the mode is cheap
 * and writing it is not, so a caller who has the default pays only for the read.
 */
#ifndef CC_REDUCE_FPMODE_H
#define CC_REDUCE_FPMODE_H

#include "reduce/reduce.h"

#include "base/util.h"

#ifdef __x86_64__
#define CC_FP_DEFAULT 0x1f80UL
#define CC_FP_STICKY_FLAGS 0x3fUL

static inline unsigned long cc_fp_read(void)
{
	return __builtin_ia32_stmxcsr();
}

static inline void cc_fp_write(unsigned long mode)
{
	__builtin_ia32_ldmxcsr(mode);
}
#else
#define CC_FP_DEFAULT 0UL
#define CC_FP_STICKY_FLAGS 0UL

static inline unsigned long cc_fp_read(void)
{
	unsigned long mode;

	__asm__ volatile("mrs %0, fpcr" : "=r"(mode));
	return mode;
}

static inline void cc_fp_write(unsigned long mode)
{
	__asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#endif

static inline bool cc_fp_is_default(unsigned long mode)
{
	return (mode & ~CC_FP_STICKY_FLAGS) == CC_FP_DEFAULT;
}

/* Returns the caller's mode, for cc_fp_leave(). */
static inline unsigned long cc_fp_enter(void)
{
	unsigned long mode = cc_fp_read();

	if (unlikely(!cc_fp_is_default(mode)))
		cc_fp_write(CC_FP_DEFAULT);
	return mode;
}

static inline void cc_fp_leave(unsigned long mode)
{
	if (unlikely(!cc_fp_is_default(mode)))
		cc_fp_write(mode);
}

static inline void cc_fold_in_default_mode(cc_fold_fn kernel, const struct cc_fold *fold)
{
	unsigned long mode = cc_fp_enter();

	kernel(fold);
	cc_fp_leave(mode);
}

#endif
