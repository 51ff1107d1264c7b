/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reuse of headers and staging slots: lib/collective/header.h, lib/collective/run.c, cc_slot_home() in
 * lib/plan/plan.h, and the fused and staged plans of lib/plan/one_shot.c and two_shot.c.
 *
 * RANKS ranks run every sequence of SLICES slices on one plane, each slice either a new call with
 * any of those plans or the next slice of the last. Each store carries its slice and its writer,
 * and each load asserts both, so a stale or overwritten value violates an assertion.
 *
 * No rank branches on data, so each run follows one slot or header body, chosen at the start, and
 * skips the accesses to the others. That keeps the search small and loses no behaviour.
 *
 * Left out: sleeping (see doorbell.pml), failure, calls that disagree, two planes at once, and the
 * zero-copy, ring and halving-doubling plans.
 */

#ifndef RANKS
#define RANKS		2
#endif
#ifndef SLICES
#define SLICES		4
#endif

#define CPUS		RANKS
#define HOMES		(RANKS * (RANKS + 1))

/* Data. A header's body is its signature and the data beside it. */
#define SLOT(lane, home)	((lane) * HOMES + (home))
#define BODY(home)	(2 * HOMES + (home))
#define DATA_WORDS	(3 * HOMES)

/* Locations in memory. */
#define FOLLOWED	0
#define STAMP(home)	(1 + (home))
#define BELL(from, to)	(1 + HOMES + (from) * RANKS + (to))
#define LOCATIONS	(1 + HOMES + RANKS * RANKS)
#define LOADS_EARLY(rank, location)	((location) == FOLLOWED)

/* A smaller search: a rank that is slow to see a ring acts as one whose next accesses are slow. */
#ifdef RANKS_GO_FIRST
#define MEMORY_MAY_STEP	timeout
#endif

#include "memory.inc"
#include "ring.inc"

mtype = { ONE_SHOT_FUSED, ONE_SHOT_PUSHED, ONE_SHOT_SHARED, TWO_SHOT, TWO_SHOT_SWAPPING };
/* How a slice opens: headers serve as its first ring, go before it, or went with an earlier one. */
mtype = { HEADER_RINGS, HEADER_FIRST, SAME_CALL };

#ifdef NO_SPARE
#define SPARE(holder)	(holder)
#else
#define SPARE(holder)	RANKS
#endif

/* Spin cannot pass every conditional expression to an inline. */
#define either(condition, yes, no)	((condition) * (yes) + (1 - (condition)) * (no))

#define cc_slot_home(swapped, holder, index) \
	either(swapped, \
	       (index) * (RANKS + 1) + either((holder) == (index), SPARE(holder), holder), \
	       (holder) * (RANKS + 1) + (index))

#define slot(lane, holder, index)	SLOT(lane, cc_slot_home(swapped[lane], holder, index))

#ifdef HEADERS_STAY
#define mail_to(peer)	cc_slot_home(false, cpu, peer)
#define mail_from(peer)	cc_slot_home(false, peer, cpu)
#else
#define mail_to(peer)	cc_slot_home(stamp % 2 != next(ORIGIN) % 2, cpu, peer)
#define mail_from(peer)	cc_slot_home(stamp % 2 == next(ORIGIN) % 2, cpu, peer)
#endif

#if defined(NO_SWAP)
#define swaps		false
#elif defined(TWO_SHOT_SWAPS)
#define swaps		(algorithm != ONE_SHOT_FUSED)
#else
#define swaps		(algorithm != ONE_SHOT_FUSED && algorithm != TWO_SHOT)
#endif
#define both_lanes	(algorithm == TWO_SHOT_SWAPPING)

#define result_box(from, to)	either(both_lanes, slot(1, from, to), slot(0, to, from))

#define input_of(rank)	(1 + 2 * (slice * RANKS + (rank)))
#define result_of(rank)	(input_of(rank) + 1)

#define peer_after	((cpu + step) % RANKS)
#define peer_before	((cpu + RANKS - step) % RANKS)
#define for_each_step	for (step : 1 .. RANKS - 1)
/* Headers go in rank order. */
#define peer_in_order	(step - (step <= cpu))

byte followed;
byte slices_chosen;
mtype chosen_algorithm, chosen_opening;

inline put(word, content)
{
	if
	:: word == followed -> WRITE_ONCE(FOLLOWED, content)
	:: else
	fi
}

inline get(word, content)
{
	if
	:: word == followed -> load_expecting(FOLLOWED, content)
	:: else
	fi
}

inline cc_post_headers()
{
	for_each_step {
		put(BODY(mail_to(peer_in_order)), input_of(cpu));
		cc_ring(STAMP(mail_to(peer_in_order)), stamp)
	}
	cc_fence_rings()
}

inline cc_check_headers()
{
	for_each_step {
		await_rung(memory[STAMP(mail_from(peer_in_order))] == stamp);
		get(BODY(mail_from(peer_in_order)), input_of(peer_in_order))
	}
}

/* Every ring of these plans goes to all peers, so one count serves for rung and consumed. */
inline notify_record()
{
	if
	:: opening == HEADER_RINGS -> cc_post_headers()
	:: else ->
		rung = next(rung);
		for_each_step {
			cc_ring(BELL(cpu, peer_after), rung)
		}
		cc_fence_rings()
	fi
}

inline notify_wait()
{
	if
	:: opening != SAME_CALL -> cc_check_headers()
	:: else
	fi;
	if
	:: opening != HEADER_RINGS ->
		for_each_step {
			await_rung(cc_reached(memory[BELL(peer_before, cpu)], rung))
		}
	:: else
	fi;
	opening = SAME_CALL
}

inline barrier()
{
	notify_record();
	notify_wait()
}

inline one_shot_fused()
{
	barrier();
	for_each_step {
		get(BODY(mail_from(peer_in_order)), input_of(peer_in_order))
	}
}

/* Two-shot opens in the same way, with a chunk for each peer. */
inline one_shot_pushed()
{
	for_each_step {
		put(slot(0, cpu, peer_after), input_of(cpu))
	}
	barrier();
	for_each_step {
		get(slot(0, peer_in_order, cpu), input_of(peer_in_order))
	}
}

inline one_shot_shared()
{
	put(slot(0, cpu, cpu), input_of(cpu));
	barrier();
	for_each_step {
		get(slot(0, peer_in_order, peer_in_order), input_of(peer_in_order))
	}
}

inline two_shot()
{
	one_shot_pushed();
	for_each_step {
		put(result_box(cpu, peer_after), result_of(cpu))
	}
	barrier();
	for_each_step {
		get(result_box(peer_after, cpu), result_of(peer_after))
	}
}

/* The first rank to reach a slice chooses for all. It cannot end it before all have started it. */
inline choose_slice()
{
	if
	:: slices_chosen == slice ->
		slices_chosen++;
		if
		:: slice > 0 && chosen_algorithm != ONE_SHOT_FUSED -> chosen_opening = SAME_CALL
		:: chosen_algorithm = ONE_SHOT_FUSED; chosen_opening = HEADER_RINGS
		:: if
			:: chosen_algorithm = ONE_SHOT_PUSHED
			:: chosen_algorithm = ONE_SHOT_SHARED
			:: chosen_algorithm = TWO_SHOT
			:: chosen_algorithm = TWO_SHOT_SWAPPING
			fi;
			if
			:: chosen_opening = HEADER_RINGS
#ifndef HEADERS_ALWAYS_RING
			:: chosen_opening = HEADER_FIRST
#endif
			fi
		fi
	:: else -> assert(slices_chosen == slice + 1)
	fi;
	algorithm = chosen_algorithm;
	opening = chosen_opening
}

proctype run_slices(byte cpu)
{
	byte stamp = ORIGIN, rung = ORIGIN, slice, step;
	bool swapped[2];
	mtype algorithm, opening;

	atomic {
		for (slice : 0 .. SLICES - 1) {
			choose_slice();
			stamp = (opening == SAME_CALL -> stamp : next(stamp));
			if
			:: opening == HEADER_FIRST -> cc_post_headers()
			:: else
			fi;
			if
			:: algorithm == ONE_SHOT_FUSED -> one_shot_fused()
			:: algorithm == ONE_SHOT_PUSHED -> one_shot_pushed()
			:: algorithm == ONE_SHOT_SHARED -> one_shot_shared()
			:: else -> two_shot()
			fi;
			swapped[0] = swapped[0] ^ swaps;
			swapped[1] = swapped[1] ^ (swaps && both_lanes)
		}
		reach_barrier()
	}
}

/* Headers and the second lane use no rank's slot for itself, and no spare. */
#define between_two_ranks(home) \
	((home) % (RANKS + 1) != RANKS && (home) % (RANKS + 1) != (home) / (RANKS + 1))

init {
	byte i;

	atomic {
		for (i : STAMP(0) .. LOCATIONS - 1) {
			memory[i] = ORIGIN
		}
		do
		:: followed < DATA_WORDS - 1 -> followed++
		:: followed < HOMES || between_two_ranks(followed % HOMES) -> break
		:: else -> followed = 0; break
		od;
		for (i : 0 .. RANKS - 1) {
			run memory_system(i);
			run run_slices(i)
		}
	}
}
