// SPDX-License-Identifier: MIT
/* Exchanges that carry no collective's data. Across hosts, each is a run of a wide plan. */
#include "collective/header.h"
#include "collective/wide.h"

void cc_start_arrivals(struct cc_run *run, const struct cc_signature *call)
{
	run->headers_checked = 0;
	if (run->comm->transport.net)
		cc_start_aside(run, call, CC_PATTERN_ALLGATHER, NULL, NULL, 0);
	else
		cc_post_headers(run->comm, call, "", 0);
}

int cc_step_arrivals(struct cc_run *run, const struct cc_signature *call)
{
	if (run->comm->transport.net)
		return cc_run_step(run);
	return cc_await_headers(run->comm, call, &run->headers_checked, run->obstacles);
}

int cc_gather(struct cc_comm *comm, enum cc_collective collective, const void *mine, void *all,
	      size_t size)
{
	struct cc_signature call = { .what = cc_what(collective, 0, 0), .turn = comm->turn };
	const struct cc_transport *transport = &comm->transport;
	struct cc_obstacles obstacles;
	struct cc_run run = { comm, .obstacles = &obstacles };
	int err = cc_check_failure(comm);

	if (err)
		return err;
	cc_obstacles_init(&obstacles, &cc_collective_diagnosis, comm->setup_timeout_ms);
	if (transport->net)
		cc_start_aside(&run, &call, CC_PATTERN_ALLGATHER, mine, all, size);
	else
		cc_post_headers(comm, &call, mine, size);
	err = cc_step_to_end(comm, &obstacles, cc_step_arrivals(&run, &call));
	if (err)
		return err;
	for (unsigned int rank = 0; size && !transport->net && rank < transport->nranks; rank++)
		memcpy((char *)all + rank * size,
		       rank == transport->rank ? mine : cc_data_from(comm, rank, size), size);
	cc_end_exchange(comm);
	return 0;
}
