// SPDX-License-Identifier: MIT
/* Making, asking and ending communicators. */
#include <stdlib.h>
#include <string.h>

#include "api/comm.h"
#include "api/config.h"
#include "api/transports.h"
#include "exec/turn.h"
#include "transport/kmod.h"
#include "transport/shm.h"

int cc_report(const char *function, int err)
{
	return cc_error(err, "%s: %s", function, cc_error_text());
}

int collcomm_version(void)
{
	return COLLCOMM_VERSION_MAJOR * 10000 + COLLCOMM_VERSION_MINOR * 100 +
	       COLLCOMM_VERSION_PATCH;
}

const char *collcomm_last_error(void)
{
	return cc_error_text();
}

int collcomm_id_create(struct collcomm_id *id, const char *address)
{
	int err;

	if (!id)
		err = cc_error(-EINVAL, "id is NULL");
	else if (address)
		err = cc_error(-EOPNOTSUPP,
			       "this version runs on one host; pass NULL as the address");
	else
		err = cc_id_create(id);
	return err ? cc_report(__func__, err) : 0;
}

/* After a failure *@made is NULL, or still to be destroyed. */
static int make_comm(struct collcomm_comm **made, const struct cc_config *config, int rank)
{
	struct collcomm_comm *comm = calloc(1, sizeof(*comm));

	*made = comm;
	if (!comm)
		return cc_error(-ENOMEM, "no memory for a communicator");
	TAILQ_INIT(&comm->windows);
	comm->engine.kernels = config->kernels;
	comm->engine.timeout_ms = config->job.timeout_ms;
	comm->engine.transport.rank = rank;
	comm->engine.transport.nranks = config->job.terms.nranks;
	return cc_engine_prepare(&comm->engine, rank, config->job.terms.nranks);
}

/* All ranks have entered. */
static void open_comm(struct collcomm_comm *comm, const struct cc_config *config)
{
	struct cc_engine *engine = &comm->engine;

	cc_engine_tune(engine, config->algorithm, config->job.terms.deterministic);
	cc_end_turn(engine);
	engine->calls = 0;
	cc_debug("rank %u of %u: transport %s, isa %s, algorithm %s, waiting: %s",
		 engine->transport.rank, engine->transport.nranks, engine->transport.ops->name,
		 engine->kernels->name, config->job.terms.algorithm,
		 cc_patience_name(engine->patience));
}

static int init(struct collcomm_comm **made, const struct collcomm_config *given)
{
	struct cc_transport transport;
	struct cc_config config;
	struct cc_engine *engine;
	int err = cc_config_resolve(&config, given, 0);
	int unfit = config.can_meet ? cc_process_init() : err;

	if (unfit) {
		cc_decline_exchange(&config.job, unfit);
		return unfit;
	}
	err = err ?: make_comm(made, &config, config.job.rank);
	err = cc_meet(&config.job, &transport, err);
	if (!*made)
		return err;
	engine = &(*made)->engine;
	engine->transport = transport;
	if (err)
		return err;
	cc_engine_attach(engine);
	err = cc_agree_on_transport(engine, &config.job);
	if (!err)
		open_comm(*made, &config);
	return err;
}

int collcomm_init(struct collcomm_comm **comm, const struct collcomm_config *config)
{
	struct collcomm_comm *made = NULL;
	char earlier_error[CC_ERROR_MAX];
	int err;

	if (!comm)
		return cc_report(__func__, cc_error(-EINVAL, "comm is NULL"));
	*comm = NULL;
	memcpy(earlier_error, cc_error_text(), sizeof(earlier_error));
	err = init(&made, config);
	if (err) {
		collcomm_destroy(made);
		return cc_report(__func__, err);
	}
	/* A meeting explains failures that it then gets past. */
	cc_explain("%s", earlier_error);
	*comm = made;
	return 0;
}

static int init_all(struct collcomm_comm **comms, int nranks, const struct collcomm_config *given)
{
	struct cc_config config;
	int err = cc_config_resolve(&config, given, nranks) ?: cc_process_init();

	for (int rank = 0; !err && rank < nranks; rank++) {
		struct cc_transport *transport;

		err = make_comm(&comms[rank], &config, rank);
		if (err)
			break;
		transport = &comms[rank]->engine.transport;
		if (rank)
			cc_shm_share(transport, &comms[0]->engine.transport);
		else
			err = cc_shm_create(transport, config.job.origin, false);
		err = err ?: cc_shm_enter(transport, &config.job.host);
	}
	err = err ?: cc_choose_local_transport(comms, &config.job);
	for (int rank = 0; !err && rank < nranks; rank++) {
		cc_engine_attach(&comms[rank]->engine);
		open_comm(comms[rank], &config);
	}
	return err;
}

int collcomm_init_all(struct collcomm_comm **comms, int nranks,
		      const struct collcomm_config *config)
{
	char earlier_error[CC_ERROR_MAX];
	int err = comms ? cc_check_nranks(nranks) : cc_error(-EINVAL, "comms is NULL");

	if (err)
		return cc_report(__func__, err);
	for (int rank = 0; rank < nranks; rank++)
		comms[rank] = NULL;
	memcpy(earlier_error, cc_error_text(), sizeof(earlier_error));
	err = init_all(comms, nranks, config);
	if (!err)
		cc_explain("%s", earlier_error);
	for (int rank = 0; err && rank < nranks; rank++) {
		collcomm_destroy(comms[rank]);
		comms[rank] = NULL;
	}
	return err ? cc_report(__func__, err) : 0;
}

int collcomm_destroy(struct collcomm_comm *comm)
{
	struct cc_transport *transport;

	if (!comm)
		return 0;
	transport = &comm->engine.transport;
	if (comm->engine.self && transport->ops && transport->process == cc_process_token)
		cc_abort_if_unfinished(&comm->engine);
	while (!TAILQ_EMPTY(&comm->windows))
		cc_drop_window(comm, TAILQ_FIRST(&comm->windows));
	if (transport->ops)
		transport->ops->leave(transport);
	cc_engine_free(&comm->engine);
	free(comm);
	return 0;
}

int collcomm_abort(struct collcomm_comm *comm)
{
	int err = cc_check_comm(comm);

	if (err)
		return cc_report(__func__, err);
	cc_abort(&comm->engine);
	return 0;
}

int collcomm_status(struct collcomm_comm *comm)
{
	int err = cc_check_working(comm);

	return err ? cc_report(__func__, err) : 0;
}

int collcomm_set_timeout(struct collcomm_comm *comm, int timeout_ms)
{
	int err = cc_check_comm(comm) ?: cc_check_timeout(timeout_ms);

	if (err)
		return cc_report(__func__, err);
	comm->engine.timeout_ms = timeout_ms;
	return 0;
}

int collcomm_rank(const struct collcomm_comm *comm)
{
	return comm ? (int)comm->engine.transport.rank : cc_report(__func__, cc_check_comm(comm));
}

int collcomm_size(const struct collcomm_comm *comm)
{
	return comm ? (int)comm->engine.transport.nranks : cc_report(__func__, cc_check_comm(comm));
}

static struct collcomm_stats read_stats(const struct cc_engine *engine)
{
	const struct cc_algorithm *last = engine->last_algorithm;

	return (struct collcomm_stats){
		.calls = engine->calls,
		.staged_bytes = engine->staged_bytes,
		.peer_bytes = engine->peer_bytes,
		.sleeps = engine->sleeps,
		.shared_bytes =
			div_round_up(engine->transport.shared_bytes, engine->transport.nranks),
		.private_bytes = sizeof(struct collcomm_comm) + cc_engine_private_bytes(engine) +
				 cc_kmod_private_bytes(&engine->transport),
		.algorithm = last ? last->name : "",
		.path = last ? cc_path_name(last->path) : "",
		.isa = engine->kernels->name,
		.transport = engine->transport.ops->name,
		.waiting = cc_patience_name(engine->patience),
		.pinned_bytes = engine->transport.pinned_bytes,
		.pins = engine->transport.pins,
	};
}

int collcomm_get_stats(const struct collcomm_comm *comm, struct collcomm_stats *stats)
{
	struct collcomm_stats known;
	int err = cc_check_comm(comm);

	if (!err && (!stats || stats->size < sizeof(stats->size)))
		err = cc_error(-EINVAL, "stats is NULL, or its size is not set");
	if (err)
		return cc_report(__func__, err);
	known = read_stats(&comm->engine);
	known.size = stats->size;
	memcpy(stats, &known, min_size(stats->size, sizeof(known)));
	return 0;
}
