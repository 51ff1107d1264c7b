/* SPDX-License-Identifier: GPL-2.0 */
/* The counters and barriers of lib/comm/wait.h, with a switch to drop each barrier. */

/* Stands for 2^32. Counters start at ORIGIN, so the second ring wraps. */
#define MODULUS		16
#define ORIGIN		(MODULUS - 2)
#define next(counter)	(((counter) + 1) % MODULUS)

#if defined(UNSIGNED_COMPARISON)
#define cc_reached(counter, mark)	((counter) >= (mark))
#elif defined(EQUAL_COMPARISON)
#define cc_reached(counter, mark)	((counter) == (mark))
#else
#define cc_reached(counter, mark)	(((counter) + MODULUS - (mark)) % MODULUS < MODULUS / 2)
#endif

inline cc_ring(bell, count)
{
#ifdef NO_RELEASE
	WRITE_ONCE(bell, count)
#else
	smp_store_release(bell, count)
#endif
}

inline cc_rung(bell, count)
{
#ifdef NO_ACQUIRE
	READ_ONCE(bell, count)
#else
	smp_load_acquire(bell, count)
#endif
}

/* Polls with cc_rung() until @condition holds of memory. The polls that fail change nothing. */
inline await_rung(condition)
{
#ifdef NO_ACQUIRE
	condition
#else
	reach_barrier();
	condition;
	pass_barrier()
#endif
}

inline cc_fence_rings()
{
#ifdef NO_RINGER_FENCE
	skip
#else
	smp_mb()
#endif
}
