// SPDX-License-Identifier: MIT
#include "exec/header.h"

int cc_gather(struct cc_engine *engine, enum cc_collective collective, const void *mine, void *all,
	      size_t size)
{
	struct cc_signature call = { .what = cc_what(collective, 0, 0), .turn = engine->turn };
	struct cc_obstacles obstacles;
	unsigned int next = 0;
	int err = cc_check_failure(engine);

	if (err)
		return err;
	cc_obstacles_init(&obstacles, &cc_collective_diagnosis, engine->setup_timeout_ms);
	cc_post_headers(engine, &call, mine, size);
	err = cc_step_to_end(engine, &obstacles,
			     cc_check_headers(engine, &call, &next, &obstacles));
	if (err)
		return err;
	for (unsigned int rank = 0; size && rank < engine->transport.nranks; rank++)
		memcpy((char *)all + rank * size,
		       rank == engine->transport.rank ? mine : cc_data_from(engine, rank, size),
		       size);
	cc_end_exchange(engine);
	return 0;
}
