/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The doorbell's sleep and wake: lib/comm/wait.[ch], notify_record() and notify_wait() in
 * lib/collective/run.c, and lib/channel/transport.[ch].
 *
 * Rank 0 waits for RINGS rings from rank 1 and one from rank 2, either on one plane, so that its
 * flag names one ringer while the other rings too, or on two, so that it says "any". Rank 2 may
 * post a failure instead of ringing, and rank 1 may then stop at any ring.
 *
 * The sleep has no timeout, so a lost wake or a lost ring is an invalid end state. Data that is not
 * seen after its ring, or a failure without its text, violates an assertion.
 */

#ifndef RINGS
#define RINGS		3
#endif

#define CPUS		3
#define WAITER		0
#define rings_from(peer)	((peer) == 1 -> RINGS : 1)

#define SLEEPING	0
#define FAILURE		1
#define FAILURE_TEXT	2
#define BELL(peer)	(2 + (peer))
#define DATA(peer, ring)	(5 + ((peer) - 1) * RINGS + (ring))
#define LOCATIONS	(6 + RINGS)
/* A ringer loads once between fences: to load early is only to be scheduled early. */
#define LOADS_EARLY(rank, location)	((rank) == WAITER && (location) > FAILURE)

#define WRITTEN		1
#define CC_AWAKE	0
#define CC_AWAITS_ANY	255

#include "memory.inc"
#include "ring.inc"

bool two_planes, will_fail;
bool in_futex;
bool woke_for_no_reason;

/* Linux fences on entry to both futex calls, and compares and queues under one lock. */
inline shm_sleep(value)
{
	reach_barrier();
	let_others_run();
	drained;
	if
	:: in_futex = (memory[SLEEPING] == value)
	:: !woke_for_no_reason -> woke_for_no_reason = true
	fi;
	!in_futex;
	pass_barrier()
}

inline shm_wake()
{
	reach_barrier();
	let_others_run();
	drained;
	in_futex = false;
	pass_barrier()
}

inline clear_flag_and_wake()
{
#ifndef WAKE_LEAVES_FLAG
	xchg(SLEEPING, CC_AWAKE, token);
#endif
	if
	:: token != CC_AWAKE -> shm_wake()
	:: else
	fi
}

#ifdef WAKE_IGNORES_ANY
#define awaits_me(token)	((token) == cpu + 1)
#else
#define awaits_me(token)	((token) == cpu + 1 || (token) == CC_AWAITS_ANY)
#endif

inline cc_wake_if_waiting()
{
	READ_ONCE(SLEEPING, token);
	if
	:: awaits_me(token) -> clear_flag_and_wake()
	:: else
	fi;
	token = 0
}

inline cc_wake_all()
{
#ifndef NO_WAKE_ALL_FENCE
	smp_mb();
#endif
	READ_ONCE(SLEEPING, token);
	if
	:: token != CC_AWAKE -> clear_flag_and_wake()
	:: else
	fi
}

/* With one poster, the compare-and-exchange always succeeds. */
inline cc_post_failure()
{
	WRITE_ONCE(FAILURE_TEXT, WRITTEN);
	xchg(FAILURE, WRITTEN, token);
	cc_wake_all()
}

proctype ringer(byte cpu)
{
	byte rung = ORIGIN, rings, token;

	atomic {
		do
		:: rings < rings_from(cpu) && !(will_fail && cpu == 2) ->
			WRITE_ONCE(DATA(cpu, rings), WRITTEN);
			rings++;
			rung = next(rung);
			cc_ring(BELL(cpu), rung);
			cc_fence_rings();
			cc_wake_if_waiting()
		:: will_fail && cpu == 2 -> cc_post_failure(); break
		:: (will_fail && cpu == 1) || rings == rings_from(cpu) -> break
		od;
		reach_barrier();
		rung = 0;
		rings = 0;
		token = 0
	}
}

#define taken(peer)	((consumed[peer] + MODULUS - ORIGIN) % MODULUS)
#define finished(peer)	(taken(peer) == rings_from(peer))

/* Consumes rings and reads their data, until there are no more or it is blocked. */
inline notify_wait(peer)
{
	do
	:: !finished(peer) && !blocked[peer] ->
		cc_rung(BELL(peer), seen[peer]);
		if
		:: cc_reached(seen[peer], next(consumed[peer])) ->
			load_expecting(DATA(peer, taken(peer)), WRITTEN);
			consumed[peer] = next(consumed[peer]);
			seen[peer] = 0
		:: else -> blocked[peer] = true
		fi
	:: else -> break
	od
}

inline look_at(peer)
{
	if
	:: blocked[peer] && !cleared ->
		READ_ONCE(BELL(peer), loaded);
		cleared = (loaded != seen[peer]);
		loaded = 0
	:: else
	fi
}

inline cc_any_cleared()
{
	cleared = false;
	look_at(1);
	look_at(2)
}

inline cc_check_failure()
{
	smp_load_acquire(FAILURE, failed);
	if
	:: failed -> load_expecting(FAILURE_TEXT, WRITTEN)
	:: else
	fi
}

#define sleep_token	(blocked[1] && blocked[2] -> CC_AWAITS_ANY : (blocked[1] -> 1 : 2) + 1)

inline doze()
{
	WRITE_ONCE(SLEEPING, sleep_token);
#ifndef NO_WAITER_FENCE
	smp_mb();
#endif
#ifndef NO_SECOND_LOOK
	cc_any_cleared();
#endif
	if
	:: !cleared ->
		cc_check_failure();
		if
		:: !failed -> shm_sleep(sleep_token)
		:: else
		fi
	:: else
	fi;
	WRITE_ONCE(SLEEPING, CC_AWAKE)
}

inline sleep_until_cleared()
{
	do
	:: !failed ->
		cc_any_cleared();
		if
		:: cleared -> break
		:: else -> doze()
		fi
	:: else -> break
	od
}

proctype waiter(byte cpu)
{
	byte consumed[CPUS] = ORIGIN, seen[CPUS], loaded;
	bool blocked[CPUS], cleared, failed;

	atomic {
		do
		:: notify_wait(1);
			if
			:: two_planes || finished(1) -> notify_wait(2)
			:: else
			fi;
			if
			:: blocked[1] || blocked[2] -> sleep_until_cleared()
			:: else -> break
			fi;
			if
			:: failed -> break
			:: else
			fi;
			blocked[1] = false;
			blocked[2] = false;
			cleared = false
		od;
		assert(failed == will_fail);
		reach_barrier()
	}
}

init {
	atomic {
		memory[BELL(1)] = ORIGIN;
		memory[BELL(2)] = ORIGIN;
		if
		:: two_planes = true
		:: skip
		fi;
		if
		:: will_fail = true
		:: skip
		fi;
		run memory_system(WAITER);
		run memory_system(1);
		run memory_system(2);
		run waiter(WAITER);
		run ringer(1);
		run ringer(2)
	}
}
