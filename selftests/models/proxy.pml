/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A communicator's queue: lib/stream/proxy.c and lib/stream/queue.h.
 *
 * The caller makes CALLS calls. It runs one itself if it finds the queue idle, or else submits it;
 * may synchronize after any; and at last stops the proxy. A submitted call may have to wait for the
 * next, as a wait does for the rank's own signal: the proxy then sleeps on the rank's flag, and not
 * on its own.
 *
 * No sleep has a timeout, so a lost kick or a lost operation is an invalid end state. An operation
 * that is read before it is whole, or an engine that two threads drive, violates an assertion.
 */

#ifndef CALLS
#define CALLS		3
#endif

#define CPUS		2
#define CALLER		0
#define PROXY		1

#define INCOMING	0	/* the length of the chain */
#define KICKS		1
#define PROXY_SLEEPING	2
#define SLEEPING	3
#define STOPPING	4
#define RETIRED		5
#define ENGINE		6	/* how many calls it has run */
#define OPERATION(n)	(7 + (n))
#define LOCATIONS	(7 + CALLS)
/* The caller reads the flags only after a fence, and the proxy never reads them. */
#define LOADS_EARLY(cpu, location)	\
	((cpu) == CALLER -> (location) == ENGINE : (location) != PROXY_SLEEPING && (location) != SLEEPING)

#define WRITTEN		1

#include "memory.inc"

byte runs;
bool needs_next[CALLS];
/* The futex that the proxy sleeps on, plus one. */
byte asleep_on;
bool woke_for_no_reason, proxy_ended;

inline futex_wait(where, value)
{
	reach_barrier();
	let_others_run();
	drained;
	if
	:: asleep_on = (memory[where] == value -> where + 1 : 0)
	:: !woke_for_no_reason -> woke_for_no_reason = true
	fi;
	!asleep_on;
	pass_barrier()
}

inline futex_wake(where)
{
	reach_barrier();
	let_others_run();
	drained;
	asleep_on = (asleep_on == where + 1 -> 0 : asleep_on);
	pass_barrier()
}

/* For data that decides what happens next. It must be @what. */
inline branch_on(where, what)
{
	load_now_or_early(where, seen_by_load);
	wanted_by_load = what;
	assert(seen_by_load == wanted_by_load)
}

inline drive_engine()
{
	branch_on(ENGINE, runs);
	runs++;
	WRITE_ONCE(ENGINE, runs)
}

inline wake_if_flagged(flag)
{
	READ_ONCE(flag, loaded);
	if
	:: loaded -> xchg(flag, 0, loaded)
	:: else
	fi;
	if
	:: loaded -> loaded = 0;
#ifdef SLEEPS_ON_KICKS
		futex_wake(KICKS)
#else
		futex_wake(flag)
#endif
	:: else
	fi
}

inline cc_queue_kick()
{
	xchg(KICKS, memory[KICKS] + 1, loaded);
#ifndef NO_KICK_FENCE
	smp_mb();
#endif
	wake_if_flagged(PROXY_SLEEPING);
#ifndef KICK_IGNORES_DOZE
	wake_if_flagged(SLEEPING)
#endif
}

inline cc_proxy_submit()
{
	WRITE_ONCE(OPERATION(submitted), WRITTEN);
	if
	:: calls + 1 < CALLS -> needs_next[submitted] = true
	:: skip
	fi;
	submitted++;
#ifdef NO_SUBMIT_RELEASE
	!is_busy(INCOMING) && !reserved[INCOMING];
	reserved[INCOMING] = true;
	issue(EXCHANGE, INCOMING, memory[INCOMING] + 1);
#else
	xchg(INCOMING, memory[INCOMING] + 1, loaded);
#endif
	cc_queue_kick()
}

inline cc_queue_count()
{
#ifdef NO_IDLE_ACQUIRE
	READ_ONCE(RETIRED, loaded)
#else
	smp_load_acquire(RETIRED, loaded)
#endif
}

proctype caller(byte cpu)
{
	byte calls, submitted, loaded;

	atomic {
		do
		:: calls < CALLS ->
			cc_queue_count();
			if
			:: loaded == submitted -> loaded = 0; drive_engine()
			:: loaded = 0; cc_proxy_submit();
				/* Synchronizing, here without its barriers. */
				if
				:: !needs_next[submitted - 1] -> memory[RETIRED] == submitted
				:: skip
				fi
			fi;
			calls++
		:: else -> break
		od;
		smp_store_release(STOPPING, 1);
		cc_queue_kick();
		reach_barrier();
		proxy_ended && memory[RETIRED] == submitted
	}
}

/* Both rest() and doze(). On the kicks themselves, it could sleep with its flag already cleared. */
inline sleep_on(flag)
{
	WRITE_ONCE(flag, 1);
#ifndef NO_SLEEPER_FENCE
	smp_mb();
#endif
	READ_ONCE(KICKS, loaded);
	if
	:: loaded == kicks ->
		loaded = 0;
#ifdef SLEEPS_ON_KICKS
		futex_wait(KICKS, kicks)
#else
		futex_wait(flag, 1)
#endif
	:: else -> loaded = 0
	fi;
	WRITE_ONCE(flag, 0)
}

inline take_incoming()
{
	READ_ONCE(INCOMING, loaded);
	if
	:: loaded -> xchg(INCOMING, 0, loaded)
	:: else
	fi;
	do
	:: loaded -> branch_on(OPERATION(admitted), WRITTEN); admitted++; loaded--
	:: else -> break
	od
}

inline read_kicks()
{
#ifdef NO_KICKS_ACQUIRE
	READ_ONCE(KICKS, kicks)
#else
	smp_load_acquire(KICKS, kicks)
#endif
}

inline cc_queue_retire()
{
	retired++;
#ifdef NO_RETIRE_RELEASE
	WRITE_ONCE(RETIRED, retired)
#else
	smp_store_release(RETIRED, retired)
#endif
}

#define may_run	(retired < admitted && (!needs_next[retired] || retired + 1 < admitted))

proctype proxy(byte cpu)
{
	byte kicks, admitted, retired, loaded;
	bool stopping;

	atomic {
		do
		::
#if defined(KICKS_READ_LAST)
			smp_load_acquire(STOPPING, stopping);
			take_incoming();
			read_kicks();
#elif defined(STOP_READ_LAST)
			read_kicks();
			take_incoming();
			smp_load_acquire(STOPPING, stopping);
#else
			read_kicks();
#ifdef NO_KICKS_ACQUIRE
			READ_ONCE(STOPPING, stopping);
#else
			smp_load_acquire(STOPPING, stopping);
#endif
			take_incoming();
#endif
			if
			:: may_run -> drive_engine(); cc_queue_retire()
			:: retired < admitted && !may_run -> sleep_on(SLEEPING)
			:: retired == admitted && stopping -> break
			:: else -> sleep_on(PROXY_SLEEPING)
			fi;
			kicks = 0;
			stopping = false
		od;
		reach_barrier();
		proxy_ended = true
	}
}

init {
	atomic {
		run memory_system(CALLER);
		run memory_system(PROXY);
		run caller(CALLER);
		run proxy(PROXY)
	}
}
