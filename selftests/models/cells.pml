/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The combining tree: lib/collective/cells.c, on the plan of lib/plan/algorithms/combining.c.
 *
 * Ranks 0 and 1 are a group. The top group's children are that one and rank 2. The ranks meet
 * ROUNDS times in the same cells, each time for a sum or for a broadcast from rank 0. Each run
 * follows one cell, as in slots.pml, and a stale or overwritten value violates an assertion.
 *
 * With SLEEPS, no cell is followed, and the ranks sleep as in doorbell.pml. The rank that releases
 * wakes rank 0, and each rank wakes the next. No sleep has a timeout, so a lost wake or a lost
 * arrival is an invalid end state.
 *
 * No switch drops the fence before a rank passes the wake on. Only a memory whose stores reach one
 * CPU before another needs it, and memory.inc leaves that out.
 */

#ifndef ROUNDS
#define ROUNDS		2
#endif

#define CPUS		3

/* Cells. Each rank's has its number. */
#define GROUP		3
#define TOP		4
#define NO_CELL		5

/* Locations in memory. */
#define FOLLOWED	0
#define STAMP		1
#define ARRIVALS(cell)	(2 + (cell) - GROUP)
#define SLEEPING(rank)	(4 + (rank))
#define LOCATIONS	(4 + CPUS)
/* A rank loads one stamp or flag between fences: to load early is only to be scheduled early. */
#define LOADS_EARLY(rank, location)	((location) == FOLLOWED)

#define CC_AWAKE	0

#include "memory.inc"
#include "ring.inc"

#define cc_stamp	((2 * (ORIGIN + 1 + round) + 1) % MODULUS)
#define content		(1 + round)
#define token_of(rank)	((rank) == 0 -> 2 : (rank))

byte followed = NO_CELL;
bool broadcasts[ROUNDS];
bool in_futex[CPUS];

inline put(cell)
{
	if
	:: cell == followed -> WRITE_ONCE(FOLLOWED, content)
	:: else
	fi
}

inline get(cell)
{
	if
	:: cell == followed -> load_expecting(FOLLOWED, content)
	:: else
	fi
}

/* Like xchg(). */
inline add_fetch(where, result)
{
#ifndef NO_ARRIVAL_ACQUIRE
	reach_barrier();
#endif
	let_others_run();
#ifdef NO_ARRIVAL_RELEASE
	!is_busy(where) && !reserved[where];
#else
	drained && !reserved[where];
#endif
	result = memory[where] + 1;
	reserved[where] = true;
	issue(EXCHANGE, where, result);
	pass_barrier()
}

/* A cell's contents stand for its signature too, so the last rank always reads them. */
inline arrive(own, left, right, parent)
{
	put(own);
	add_fetch(ARRIVALS(parent), loaded);
	is_last = (loaded == 2);
	loaded = 0;
	if
	:: is_last ->
#if !defined(NO_RESET) && !defined(RESET_AFTER_RELEASE)
		WRITE_ONCE(ARRIVALS(parent), 0);
#endif
		get(left);
		get(right)
	:: else
	fi
}

/* Linux fences on entry to both futex calls, and compares and queues under one lock. */
inline shm_sleep()
{
	let_others_run();
	drained;
	in_futex[cpu] = (memory[SLEEPING(cpu)] != CC_AWAKE);
	!in_futex[cpu]
}

inline wake_if(peer, condition)
{
#ifdef SLEEPS
	READ_ONCE(SLEEPING(peer), loaded);
	if
	:: condition -> xchg(SLEEPING(peer), CC_AWAKE, loaded)
	:: else -> loaded = CC_AWAKE
	fi;
	if
	:: loaded != CC_AWAKE -> loaded = 0; let_others_run(); drained; in_futex[peer] = false
	:: else
	fi
#else
	skip
#endif
}

inline release()
{
	if
	:: broadcasts[round] -> get(0)
	:: else
	fi;
	put(TOP);
	cc_ring(STAMP, cc_stamp);
#ifdef RESET_AFTER_RELEASE
	WRITE_ONCE(ARRIVALS(GROUP), 0);
	WRITE_ONCE(ARRIVALS(TOP), 0);
#endif
	cc_fence_rings();
#ifdef FIRST_WOKEN_IF_WAITING
	wake_if(0, loaded == cpu + 1)
#else
	wake_if(0, loaded != CC_AWAKE)
#endif
}

inline doze()
{
	loaded = token_of(cpu);
	WRITE_ONCE(SLEEPING(cpu), loaded);
	loaded = 0;
#ifndef NO_WAITER_FENCE
	smp_mb();
#endif
	READ_ONCE(STAMP, loaded);
	if
	:: loaded != cc_stamp ->
		loaded = 0;
#ifdef ONLY_SLEEPERS_PASS_WAKE
		passes = true;
#endif
		shm_sleep()
	:: else -> loaded = 0
	fi;
	WRITE_ONCE(SLEEPING(cpu), CC_AWAKE)
}

inline await()
{
#ifdef ONLY_SLEEPERS_PASS_WAKE
	passes = false;
#endif
#ifdef SLEEPS
	do
	:: cc_rung(STAMP, loaded);
		if
		:: loaded == cc_stamp -> break
		:: else -> doze()
		fi
	od;
	loaded = 0;
#else
	await_rung(memory[STAMP] == cc_stamp);
#endif
	if
	:: cpu + 1 < CPUS && passes ->
		cc_fence_rings();
		wake_if(cpu + 1, loaded == cpu + 1)
	:: else
	fi;
	loaded = 0
}

#ifdef READS_ROOTS_CELL
#define result_cell	(TOP * (1 - broadcasts[round]))
#else
#define result_cell	TOP
#endif

proctype meet(byte cpu)
{
	byte round, loaded;
	bool is_last, passes = true;

	atomic {
		for (round : 0 .. ROUNDS - 1) {
			if
			:: cpu == 2 -> arrive(2, GROUP, 2, TOP)
			:: else ->
				arrive(cpu, 0, 1, GROUP);
				if
				:: is_last -> arrive(GROUP, GROUP, 2, TOP)
				:: else
				fi
			fi;
			if
			:: is_last -> release()
			:: else
			fi;
			is_last = false;
			if
#ifdef RETURNS_WITHOUT_WAITING
			:: cpu == 0 && broadcasts[round]
#endif
			:: await(); get(result_cell)
			fi
		}
		reach_barrier()
	}
}

init {
	byte i;

	atomic {
#ifndef SLEEPS
		select (followed : 0 .. TOP);
		for (i : 0 .. ROUNDS - 1) {
			if
			:: broadcasts[i] = true
			:: skip
			fi
		}
#endif
		for (i : 0 .. CPUS - 1) {
			run memory_system(i);
			run meet(i)
		}
	}
}
