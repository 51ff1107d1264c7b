// SPDX-License-Identifier: MIT
/* Why a signal does not come. */
#include <inttypes.h>
#include <stdio.h>

#include "exec/signal.h"

#define DEED_TEXT 96

static const struct cc_awaiting *awaiting_of(const struct cc_obstacles *obstacles)
{
	return container_of(obstacles, const struct cc_awaiting, obstacles);
}

static const char *describe(char text[DEED_TEXT], const struct cc_engine *engine,
			    const struct collcomm_wait *wait, uint64_t missing)
{
	snprintf(text, DEED_TEXT, "send rank %u signal %d on context %d (%" PRIu64 " missing)",
		 engine->transport.rank, wait->signal, wait->ctx, missing);
	return text;
}

/* A slow peer must not hide the death of one that is awaited after it. */
static int check(struct cc_engine *engine, const struct cc_obstacles *obstacles, bool thorough)
{
	const struct cc_awaiting *awaiting = awaiting_of(obstacles);
	unsigned int end = thorough ? awaiting->nwaits : awaiting->next + 1;
	int err = cc_check_any_failure(engine);
	char text[DEED_TEXT];

	for (unsigned int i = awaiting->next; !err && i < end; i++) {
		const struct collcomm_wait *wait = &awaiting->waits[i];
		/* Its signals are read after its departure, which would follow them. */
		bool gone = cc_find_presence(&engine->transport, wait->peer) >= CC_LEFT;
		uint64_t missing = gone ? cc_signals_missing(engine, awaiting, i) : 0;

		if (missing)
			err = cc_fail_departure(engine, wait->peer,
						describe(text, engine, wait, missing));
	}
	return err;
}

static int time_out(struct cc_engine *engine, const struct cc_obstacles *obstacles)
{
	const struct cc_awaiting *awaiting = awaiting_of(obstacles);
	const struct collcomm_wait *wait = &awaiting->waits[awaiting->next];
	uint64_t missing = cc_signals_missing(engine, awaiting, awaiting->next);
	char text[DEED_TEXT];

	if (!missing)
		return 0;
	return cc_fail_lateness(engine, wait->peer, describe(text, engine, wait, missing),
				obstacles->timeout_ms);
}

const struct cc_diagnosis cc_signal_diagnosis = { check, time_out, NULL };
