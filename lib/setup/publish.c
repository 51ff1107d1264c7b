// SPDX-License-Identifier: MIT
/* Each host makes its own rounds on its bus, in step with the others until all are done. */
#include <errno.h>

#include "base/clock.h"
#include "channel/shm/bus.h"
#include "channel/shm/shm_window.h"
#include "collective/collective.h"
#include "comm/wait.h"
#include "setup/publish.h"

/* It doubles when a round has been disturbed, so that two slow communicators both get through. */
#define FIRST_PATIENCE (200 * CC_MSEC)
#define MOST_PATIENCE (4 * CC_SEC)
/* In a rank's report, beside the outcome of its round. */
#define HAS_MORE 0x80

struct publishing {
	struct cc_comm *comm;
	struct cc_window *window;
	const struct cc_window_part *parts;
	struct cc_bus_round round;
	uint16_t owners[CC_BUS_BATCH]; /* of this round */
	unsigned int first_place; /* from which they are found */
	unsigned int next_place;
	unsigned int batch;
	uint64_t patience;
	uint64_t disturbed_since; /* 0: the last round was not */
	int outcome;
};

static bool is_published(const struct cc_window_part *part)
{
	return part->publishes && part->size;
}

static void plan_round(struct publishing *state)
{
	const struct cc_transport *transport = &state->comm->transport;
	unsigned int place = state->first_place;

	state->round.count = 0;
	state->round.tag++;
	state->outcome = 0;
	for (; place < transport->nlocal; place++) {
		if (!is_published(&state->parts[transport->locals[place]]))
			continue;
		if (state->round.count == state->batch)
			break;
		state->owners[state->round.count++] = transport->locals[place];
	}
	state->next_place = place;
}

static int map_part(void *arg, unsigned int index, int fd)
{
	const struct publishing *state = arg;
	unsigned int owner = state->owners[index];
	struct cc_window_view *view = &state->window->views[owner];

	if (owner == state->comm->transport.rank || view->mapped)
		return 0;
	return cc_shm_map_part(view, &state->parts[owner], fd);
}

static int send_own(const struct publishing *state)
{
	for (unsigned int i = 0; i < state->round.count; i++)
		if (state->owners[i] == state->comm->transport.rank)
			return cc_bus_send(&state->round, i, state->window->fd);
	return 0;
}

static int note(struct publishing *state, int result)
{
	if (result < 0)
		return cc_fail_here(state->comm, result);
	state->outcome = max_size(state->outcome, result);
	return 0;
}

static int barrier(const struct publishing *state)
{
	return cc_gather(state->comm, CC_WINDOW_REGISTER, NULL, NULL, 0);
}

static int make_round(struct publishing *state, uint8_t *reports)
{
	const struct cc_transport *transport = &state->comm->transport;
	const struct cc_bus_round *round = &state->round;
	bool bundles = round->count && transport->rank == cc_first_local(transport);
	uint8_t report;
	int err;

	if (bundles)
		cc_bus_acquire(round, state->patience);
	err = barrier(state) ?: note(state, send_own(state)) ?: barrier(state);
	if (!err && bundles)
		err = note(state, cc_bus_bundle(round));
	err = err ?: barrier(state);
	if (!err && round->count)
		err = note(state, cc_bus_peek(round, map_part, state));
	report = state->outcome | (state->next_place < transport->nlocal ? HAS_MORE : 0);
	err = err ?: cc_gather(state->comm, CC_WINDOW_REGISTER, &report, reports, sizeof(report));
	if (bundles)
		cc_bus_release(round);
	return err;
}

static int review_round(struct publishing *state, const uint8_t *reports)
{
	const struct cc_transport *transport = &state->comm->transport;
	unsigned int outcome = 0;

	for (unsigned int place = 0; place < transport->nlocal; place++)
		outcome = max_size(outcome, reports[transport->locals[place]] & ~HAS_MORE);
	if (!outcome)
		state->first_place = state->next_place;
	if (outcome == CC_BUS_SHORT)
		state->batch = 1;
	if (outcome != CC_BUS_DISTURBED) {
		state->disturbed_since = 0;
		return 0;
	}
	state->patience = min_size(2 * state->patience, MOST_PATIENCE);
	state->disturbed_since = state->disturbed_since ?: cc_run_time();
	if (cc_run_time() <= cc_deadline(state->disturbed_since, state->comm->setup_timeout_ms))
		return 0;
	return cc_fail_here(state->comm,
			    cc_error(-ETIMEDOUT,
				     "other communicators kept disturbing a registration for %d ms (COLLCOMM_TIMEOUT_MS)",
				     state->comm->setup_timeout_ms));
}

static bool any_has_more(const uint8_t *reports, unsigned int nranks)
{
	for (unsigned int rank = 0; rank < nranks; rank++)
		if (reports[rank])
			return true;
	return false;
}

int cc_map_published_parts(struct cc_comm *comm, struct cc_window *window,
			   const struct cc_window_part *parts, uint8_t *scratch)
{
	struct publishing state = { comm,
				    window,
				    parts,
				    .round.segment = comm->transport.segment,
				    .round.tag = cc_derive_id(comm->id, window->id),
				    .batch = CC_BUS_BATCH,
				    .patience = FIRST_PATIENCE };
	struct cc_saved_error earlier = cc_save_error();
	int err = 0;

	for (unsigned int rank = 0; rank < comm->transport.nranks; rank++)
		scratch[rank] = is_published(&parts[rank]);
	while (!err && any_has_more(scratch, comm->transport.nranks)) {
		plan_round(&state);
		err = make_round(&state, scratch) ?: review_round(&state, scratch);
	}
	if (!err)
		cc_restore_error(&earlier);
	return err;
}
