/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A message queue: lib/comm/message_queue.h, as lib/message/message.c and the relay worker use it.
 * Its sleeps are the doorbell's.
 *
 * The sender posts FRAGMENTS fragments through two slots. Any of them may be an offer instead: the
 * receiver then reads the sender's own buffer or declines, and the sender reuses that buffer as
 * soon as it has the answer. Reading the wrong data, or the wrong answer, violates an assertion.
 */

#ifndef FRAGMENTS
#define FRAGMENTS	5
#endif

#define CPUS		2
#define SLOTS		2

#define TAKEN		0
#define DECLINED	1
#define BUFFER		2
#define STAMP(number)	(3 + (number) % SLOTS)
#define DATA(number)	(3 + SLOTS + (number) % SLOTS)
#define LOCATIONS	(3 + 2 * SLOTS)
#define LOADS_EARLY(cpu, location)	((location) != TAKEN && ((location) == DECLINED) == !(cpu))

#include "memory.inc"
#include "ring.inc"

#define stamp_of(number)	((ORIGIN + (number)) % MODULUS)

bool is_offer[FRAGMENTS + 1], answer;

inline cc_await_taken(mark)
{
	await_rung(cc_reached(memory[TAKEN], stamp_of(mark)))
}

proctype sender(byte cpu)
{
	byte number;

	atomic {
		for (number : 1 .. FRAGMENTS) {
#ifdef ROOM_FOR_ONE_MORE
			cc_await_taken(MODULUS + number - SLOTS - 1);
#else
			cc_await_taken(MODULUS + number - SLOTS);
#endif
			WRITE_ONCE(DATA(number), number);
			if
			:: is_offer[number] = true; WRITE_ONCE(BUFFER, number)
			:: skip
			fi;
			cc_ring(STAMP(number), stamp_of(number));
			cc_fence_rings();
			if
			:: is_offer[number] ->
#ifndef OFFER_NOT_AWAITED
				cc_await_taken(number);
				load_expecting(DECLINED, answer);
#endif
				WRITE_ONCE(BUFFER, 0)
			:: else
			fi
		}
		reach_barrier()
	}
}

proctype receiver(byte cpu)
{
	byte number;

	atomic {
		for (number : 1 .. FRAGMENTS) {
			await_rung(memory[STAMP(number)] == stamp_of(number));
			load_expecting(DATA(number), number);
			if
			:: is_offer[number] ->
				if
				:: answer = false; load_expecting(BUFFER, number)
				:: answer = true
				fi;
				WRITE_ONCE(DECLINED, answer)
			:: else
			fi;
			cc_ring(TAKEN, stamp_of(number));
			cc_fence_rings()
		}
		reach_barrier()
	}
}

init {
	atomic {
		memory[TAKEN] = ORIGIN;
		memory[STAMP(0)] = ORIGIN;
		memory[STAMP(1)] = ORIGIN;
		run memory_system(0);
		run memory_system(1);
		run sender(0);
		run receiver(1)
	}
}
