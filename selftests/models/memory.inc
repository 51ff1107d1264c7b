/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Memory that reorders accesses as Arm's does. The includer defines CPUS, LOCATIONS and
 * LOADS_EARLY(cpu, location), which says whose old values are worth keeping; gives each process a
 * variable `cpu`; and runs memory_system() once for each CPU. A process is one atomic sequence,
 * which gives way only where it looks at memory: to issue an access sooner loses no behaviour.
 *
 * Late: stores, and loads that nothing branches on, wait in their CPU's window and take effect in
 * any order. Only a release, a fence or an earlier access to the same location holds one back.
 * Early: a load may return any value that its location has held since the CPU's last acquire or
 * fence, but none older than it has already seen there.
 *
 * Weaker than Arm, so harmless to a proof: data dependencies order nothing, and an acquire may
 * pass an earlier release, as it may in C.
 *
 * Left out:
 * - stores that reach one CPU before another, as on POWER;
 * - an acquire that is satisfied before an earlier load that was branched on;
 * - a store that passes a load that was branched on, which no CPU allows but a compiler might;
 * - a load served from its own CPU's pending store: it waits for that store instead;
 * - torn and mixed-size accesses, non-temporal stores, and devices.
 */

/* Neither limits the search: filling one violates an assertion. */
#define WINDOW		8
#define OLD_VALUES	12

#ifndef MEMORY_MAY_STEP
#define MEMORY_MAY_STEP	true
#endif

#if LOCATIONS > 31
#error "a set of locations must fit in an int"
#endif

mtype = { LOAD, STORE, RELEASE, EXCHANGE };

typedef access {
	mtype kind;
	byte location;
	byte value	/* to store, or that the load must see */
};

typedef core {
	access window[WINDOW];	/* oldest first */
	byte pending;
	int busy;	/* the locations in the window */
	bool at_barrier		/* so no later load can have been satisfied yet */
};

byte memory[LOCATIONS];
bool reserved[LOCATIONS];	/* between the two halves of an exchange */
core cores[CPUS];
/* Locations, and values of theirs that an early load may have fetched; oldest first. */
chan old[CPUS] = [OLD_VALUES] of { byte, byte };

chan pause = [0] of { bit };

/* Scratch, dead between steps. */
hidden byte each, held_back, seen_by_load, wanted_by_load;

#define queued(i)	cores[cpu].window[i]
#define drained		(cores[cpu].pending == 0)
#define is_busy(where)	((cores[cpu].busy & (1 << (where))) != 0)

/* A rendezvous interrupts the sender's atomic sequence. */
#define let_others_run()	pause ! 0

active proctype pauses()
{
end:	do
	:: pause ? _
	od
}

inline issue(new_kind, where, what)
{
	d_step {
		assert(cores[cpu].pending < WINDOW);
		queued(cores[cpu].pending).kind = new_kind;
		queued(cores[cpu].pending).location = where;
		queued(cores[cpu].pending).value = what;
		cores[cpu].pending++;
		cores[cpu].busy = cores[cpu].busy | (1 << (where))
	}
}

inline commit(where, what)
{
	for (each : 0 .. CPUS - 1) {
		if
		:: each != cpu && !cores[each].at_barrier && LOADS_EARLY(each, where) ->
			assert(len(old[each]) < OLD_VALUES);
			old[each] ! where, memory[where]
		:: else
		fi
	}
	do
	:: old[cpu] ?? [eval(where), _] -> old[cpu] ?? eval(where), _
	:: else -> break
	od;
	memory[where] = what;
	reserved[where] = false
}

inline retire(index)
{
	for (each : index + 1 .. cores[cpu].pending - 1) {
		queued(each - 1).kind = queued(each).kind;
		queued(each - 1).location = queued(each).location;
		queued(each - 1).value = queued(each).value
	}
	cores[cpu].pending--;
	queued(cores[cpu].pending).kind = 0;
	queued(cores[cpu].pending).location = 0;
	queued(cores[cpu].pending).value = 0;
	cores[cpu].busy = 0;
	for (each : 0 .. cores[cpu].pending - 1) {
		cores[cpu].busy = cores[cpu].busy | (1 << queued(each).location)
	}
}

#ifdef RELEASE_PASSES_LOADS
#define release_follows(i)	(queued(i).kind != LOAD)
#else
#define release_follows(i)	true
#endif

inline perform_if_allowed(index)
{
	held_back = reserved[queued(index).location] && queued(index).kind != EXCHANGE;
	for (each : 0 .. index - 1) {
		held_back = held_back || queued(each).location == queued(index).location ||
			    (queued(index).kind == RELEASE && release_follows(each))
	}
	if
	:: held_back
	:: else ->
		if
		:: queued(index).kind == LOAD ->
			seen_by_load = memory[queued(index).location];
			wanted_by_load = queued(index).value;
			assert(seen_by_load == wanted_by_load)
		:: else -> commit(queued(index).location, queued(index).value)
		fi;
		retire(index)
	fi
}

proctype memory_system(byte cpu)
{
	byte pick;

end:	do
	:: atomic {
		MEMORY_MAY_STEP && !drained;
		do
		:: pick + 1 < cores[cpu].pending -> pick++
		:: d_step { perform_if_allowed(pick); pick = 0 }; break
		od
	}
	od
}

inline WRITE_ONCE(where, what)
{
	issue(STORE, where, what)
}

inline smp_store_release(where, what)
{
	issue(RELEASE, where, what)
}

/* A CPU that has ended stays here too, so that no old values pile up for it. */
inline reach_barrier()
{
	d_step {
		do
		:: nempty(old[cpu]) -> old[cpu] ? _, _
		:: empty(old[cpu]) -> break
		od;
		cores[cpu].at_barrier = true
	}
}

inline pass_barrier()
{
	cores[cpu].at_barrier = false
}

inline smp_mb()
{
	reach_barrier();
	drained;
	pass_barrier()
}

inline load_now_or_early(where, result)
{
	!is_busy(where);
	do
	:: old[cpu] ?? [eval(where), _] -> old[cpu] ?? eval(where), _
	:: old[cpu] ?? [eval(where), _] -> old[cpu] ?? <eval(where), result>; break
	:: else -> result = memory[where]; break
	od
}

/* For a load that is branched on. */
inline READ_ONCE(where, result)
{
	let_others_run();
	load_now_or_early(where, result)
}

inline smp_load_acquire(where, result)
{
	reach_barrier();
	READ_ONCE(where, result);
	pass_barrier()
}

/* For a load of data: whether it is satisfied early or late, it must see @what. */
inline load_expecting(where, what)
{
	if
	:: !is_busy(where) && old[cpu] ?? [eval(where), _] ->
		load_now_or_early(where, seen_by_load);
		wanted_by_load = what;
		assert(seen_by_load == wanted_by_load)
	:: issue(LOAD, where, what)
	fi
}

/* An acquire and a release, not a fence: as with ldaxr and stlxr, later loads pass its store. */
inline xchg(where, what, result)
{
	reach_barrier();
	let_others_run();
	drained && !reserved[where];
	result = memory[where];
	reserved[where] = true;
	issue(EXCHANGE, where, what);
	pass_barrier()
}
