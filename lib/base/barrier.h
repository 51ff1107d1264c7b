/* SPDX-License-Identifier: MIT */
/* Accesses to memory that other ranks share, under their kernel names. */
#ifndef CC_BASE_BARRIER_H
#define CC_BASE_BARRIER_H

#include <stdbool.h>

#define READ_ONCE(var) __atomic_load_n(&(var), __ATOMIC_RELAXED)
#define WRITE_ONCE(var, value) __atomic_store_n(&(var), (value), __ATOMIC_RELAXED)
/* Later accesses stay after it. */
#define smp_load_acquire(ptr) __atomic_load_n((ptr), __ATOMIC_ACQUIRE)
/* Earlier accesses stay before it. */
#define smp_store_release(ptr, value) __atomic_store_n((ptr), (value), __ATOMIC_RELEASE)
/* For a counter that one thread writes and any may read. */
#define cc_tally(counter, amount) WRITE_ONCE(counter, (counter) + (amount))
#define xchg(ptr, value) __atomic_exchange_n((ptr), (value), __ATOMIC_SEQ_CST)
#define try_cmpxchg(ptr, old, value)                                                \
	__atomic_compare_exchange_n((ptr), (old), (value), false, __ATOMIC_SEQ_CST, \
				    __ATOMIC_SEQ_CST)

#if defined(__x86_64__)
/* Several times cheaper than the mfence that some compilers emit. */
#define smp_mb() __asm__ volatile("lock addl $0, -4(%%rsp)" : : : "memory", "cc")
#define smp_rmb() __asm__ volatile("" : : : "memory") /* x86 keeps loads in order. */
/* It keeps ordinary stores in order too. */
#define smp_wmb() __asm__ volatile("" : : : "memory")
/* A locked instruction is a full barrier already. */
#define smp_mb__after_atomic() __asm__ volatile("" : : : "memory")
#define cpu_relax() __builtin_ia32_pause()
/* The builtin would need a compiler flag. CPUs that lack the instruction ignore it. */
#define prefetchw(address) __asm__ volatile("prefetchw %0" : : "m"(*(const char *)(address)))
#elif defined(__aarch64__)
/* Orders all earlier accesses before all later ones. */
#define smp_mb() __asm__ volatile("dmb ish" : : : "memory")
#define smp_rmb() __asm__ volatile("dmb ishld" : : : "memory") /* Orders loads before loads. */
/* Orders stores before stores. */
#define smp_wmb() __asm__ volatile("dmb ishst" : : : "memory")
/* An atomic operation is only an acquire and a release. */
#define smp_mb__after_atomic() smp_mb()
/* "yield" takes no time on most cores; "isb" pauses about as long as x86 does. */
#define cpu_relax() __asm__ volatile("isb" : : : "memory")
#define prefetchw(address) __builtin_prefetch((address), 1)
#else
#error "collcomm knows the barriers of x86-64 and arm64 only"
#endif

#endif
