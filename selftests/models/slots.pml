/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The exchange of headers and staging slots: lib/channel/shm/slots.h, as lib/collective/run.c and
 * lib/collective/fused.h use it.
 *
 * RANKS ranks make every sequence of STEPS steps on one plane. In a step, all ranks send before
 * they receive; or one leader receives first, and answers in the slots that it was given. The data
 * is in the headers or in slots, and comes from all ranks or from the leader alone. Each store
 * carries its step and its writer, and each load asserts both, so a stale or overwritten value
 * violates an assertion.
 *
 * No rank branches on data, so each run follows one slot or header body, chosen at the start, and
 * skips the accesses to the others. That keeps the search small and loses no behaviour.
 *
 * Left out: sleeping (see doorbell.pml), failure, calls that disagree, and a second plane, which
 * shares nothing with the first.
 */

#ifndef RANKS
#define RANKS		2
#endif
#ifndef STEPS
#define STEPS		4
#endif

#define CPUS		RANKS
/* There are as many slots. */
#define HEADERS		(RANKS * (RANKS - 1))

/* Data. A header's body is its signature, the number of its slot, and its own data. */
#define SLOT(number)	(number)
#define BODY(header)	(HEADERS + (header))
#define DATA_WORDS	(2 * HEADERS)

/* Locations in memory. */
#define FOLLOWED	0
#define STAMP(header)	(1 + (header))
#define LOCATIONS	(1 + HEADERS)
#define LOADS_EARLY(rank, location)	((location) == FOLLOWED)

/* A smaller search: a rank that is slow to see a stamp acts as one whose next accesses are slow. */
#ifdef RANKS_GO_FIRST
#define MEMORY_MAY_STEP	timeout
#endif

#include "memory.inc"
#include "ring.inc"

/* A pair exchanges once in each step. Its count wraps to 0 at the first. */
#ifdef STAMP_IS_COUNT
#define cc_stamp	step
#else
#define cc_stamp	((2 * step + 1) % MODULUS)
#endif

#ifdef HEADERS_STAY
#define cc_other_header(header)	(header)
#else
#define cc_other_header(header)	((header) ^ 1)
#endif

/* Where held[] has a rank's own slots, and those that go back with its answers. */
#define OWN		0
#define BORROWED	RANKS

#define first_header(low, high)	((high) * ((high) - 1) + 2 * (low))
#define value_of(rank)	(1 + step * RANKS + (rank))
#define peer		((cpu + 1 + index) % RANKS)
#define for_each_peer	for (index : 0 .. RANKS - 2)
#define has_data(rank)	(!one_way || (rank) == leader)

byte followed;
/* The slot that each header names. The loads of its body check that this can be relied on. */
byte named[HEADERS];

byte steps_chosen, chosen_leader;
bool chosen_inlined, chosen_one_way, chosen_answers;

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

inline cc_post(slot)
{
	if
	:: !inlined && has_data(cpu) -> put(SLOT(slot), value_of(cpu))
	:: else
	fi;
	named[out[index]] = (inlined -> 0 : slot);
	put(BODY(out[index]), value_of(cpu));
	cc_ring(STAMP(out[index]), cc_stamp);
	out[index] = cc_other_header(out[index])
}

/* The load of the body stands for that of the signature. */
inline cc_take(slot)
{
	await_rung(memory[STAMP(next_in[index])] == cc_stamp);
	taken[index] = next_in[index];
	next_in[index] = cc_other_header(next_in[index]);
	get(BODY(taken[index]), value_of(peer));
	if
	:: !inlined ->
		given = named[taken[index]];
		if
		:: has_data(peer) -> get(SLOT(given), value_of(peer))
		:: else
		fi;
#ifndef SENDER_KEEPS_SLOT
		slot = given;
#endif
		given = 0
	:: else
	fi
}

/* As late as may be: a leader has answered by then, and the peer may have sent its next. */
inline read_headers()
{
	for_each_peer {
		if
		:: unread[index] -> get(BODY(taken[index]), unread[index])
		:: else
		fi;
		unread[index] = 0
	}
}

inline notify_record(bank)
{
	for_each_peer {
		cc_post(held[bank + index])
	}
	cc_fence_rings()
}

inline notify_wait(bank)
{
	for_each_peer {
		cc_take(held[bank + index]);
		unread[index] = inlined * value_of(peer)
	}
}

/* The first rank to reach a step chooses for all. It cannot end it before all have started it. */
inline choose_step()
{
	if
	:: steps_chosen == step ->
		steps_chosen++;
		select (chosen_leader : 0 .. RANKS - 1);
		if
		:: chosen_inlined = true; chosen_one_way = false
		:: chosen_inlined = false; chosen_one_way = false
		:: chosen_inlined = false; chosen_one_way = true
		fi;
		if
		:: chosen_answers = true
		:: chosen_answers = false; chosen_leader = chosen_one_way * chosen_leader
		fi
	:: else
	fi;
	leader = chosen_leader;
	inlined = chosen_inlined;
	one_way = chosen_one_way;
	answers = chosen_answers
}

proctype run_steps(byte cpu)
{
	byte out[RANKS], next_in[RANKS], taken[RANKS], unread[RANKS], held[2 * RANKS];
	byte step, index, leader, given;
	bool inlined, one_way, answers;

	atomic {
		for_each_peer {
			given = (cpu > peer -> first_header(peer, cpu) : first_header(cpu, peer));
			out[index] = given + (cpu < peer);
			next_in[index] = given + (cpu > peer);
			held[index] = cpu * (RANKS - 1) + index
		}
		given = 0;
		for (step : 0 .. STEPS - 1) {
			choose_step();
			if
			:: answers && cpu == leader ->
				notify_wait(BORROWED);
				notify_record(BORROWED)
			:: else ->
				notify_record(OWN);
#ifdef READS_AFTER_NEXT_POST
				read_headers();
#endif
				notify_wait(OWN)
			fi;
#ifndef READS_AFTER_NEXT_POST
			read_headers();
#endif
			for_each_peer {
				held[BORROWED + index] = 0
			}
		}
		reach_barrier()
	}
}

init {
	byte i;

	atomic {
		select (followed : 0 .. DATA_WORDS - 1);
		for (i : 0 .. RANKS - 1) {
			run memory_system(i);
			run run_steps(i)
		}
	}
}
