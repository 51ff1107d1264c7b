// SPDX-License-Identifier: MIT
/* Making, asking and ending communicators. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/entry.h"
#include "base/settings_check.h"
#include "setup/transports.h"
#include "base/settings.h"
#include "bootstrap/attendance.h"
#include "comm/attach.h"
#include "window/lander.h"
#include "window/offload.h"
#include "window/remote.h"
#include "collective/wide.h"
#include "channel/kmod/kmod.h"
#include "channel/shm/shm.h"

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
	int err = id ? cc_id_create(id, address) : cc_error(-EINVAL, "id is NULL");

	return err ? cc_report(__func__, err) : 0;
}

/* After a failure *@made is NULL, or still to be destroyed. */
static int make_comm(struct collcomm_comm **made, struct cc_config *config, int rank)
{
	struct collcomm_comm *comm = calloc(1, sizeof(*comm));

	*made = comm;
	if (!comm)
		return cc_error(-ENOMEM, "no memory for a communicator");
	config->job.host.tuned = cc_tunings_find(&config->tunings, config->job.terms.nranks);
	comm->config = *config;
	comm->core.thread_cpus = config->job.thread_cpus;
	comm->core.cross_memory = config->cross_memory;
	comm->core.kernels = config->kernels;
	comm->core.timeout_ms = config->job.timeout_ms;
	comm->core.setup_timeout_ms = config->job.timeout_ms;
	comm->core.transport.rank = rank;
	comm->core.transport.stamp = &comm->core.stamp;
	comm->core.transport.nranks = config->job.terms.nranks;
	return cc_comm_prepare(&comm->core, rank, config->job.terms.nranks) ?:
		       cc_queue_init(&comm->queue, &comm->core);
}

/* All ranks of this host have entered. */
static int tune(struct cc_comm *core, const struct cc_config *config)
{
	struct cc_net *net = core->transport.net;
	bool deterministic = config->job.terms.deterministic;
	uint32_t hosts[CC_MAX_RANKS];

	for (unsigned int rank = 0; net && rank < core->transport.nranks; rank++)
		hosts[rank] = cc_net_host(net, rank);
	if (net)
		cc_net_accept_puts(net, cc_land_remote_puts);
	cc_comm_tune(core, config->algorithm, deterministic);
	return cc_wide_open(core, net ? hosts : NULL, config->algorithm, deterministic);
}

static void open_comm(struct collcomm_comm *comm, const struct cc_config *config)
{
	struct cc_comm *core = &comm->core;
	const struct cc_net *net = core->transport.net;
	char hosts[64] = "";

	cc_end_turn(core);
	core->calls = 0;
	core->opened = true;
	cc_queue_open(&comm->queue);
	if (net)
		snprintf(hosts, sizeof(hosts), ", %u hosts over %s", net->nhosts, cc_net_name(net));
	cc_debug("rank %u of %u: transport %s%s, isa %s, algorithm %s, waiting: %s",
		 core->transport.rank, core->transport.nranks, core->transport.ops->name, hosts,
		 core->kernels->name, config->job.terms.algorithm,
		 cc_patience_name(core->patience));
}

static int join(struct collcomm_comm **made, struct cc_config *config, int err)
{
	struct cc_transport unmade = {};
	struct cc_comm *core;

	err = err ?: make_comm(made, config, config->job.rank);
	err = cc_meet(&config->job, *made ? &(*made)->core.transport : &unmade, err);
	if (err || !*made)
		return err;
	core = &(*made)->core;
	cc_comm_attach(core);
	if (core->transport.control)
		err = cc_attach_to_network(core, core->transport.control, CC_FIRST_ID, NULL);
	if (err)
		return err;
	/* Across hosts even init's exchanges are plans. On one, a rank may not have come yet. */
	if (core->transport.net)
		err = tune(core, config) ?: cc_agree_on_transport(core, &config->job);
	else
		err = cc_agree_on_transport(core, &config->job) ?: tune(core, config);
	if (!err)
		open_comm(*made, config);
	return err;
}

static int gather_through(const void *mine, void *all, size_t size, void *core)
{
	return cc_gather(core, CC_INIT, mine, all, size);
}

int cc_comm_join(struct collcomm_comm **made, struct cc_config *config, int err)
{
	struct collcomm_comm *scaffold;

	err = join(made, config, err);
	if (err != CC_HOSTS_APART || !*made)
		return err;
	/* What they have made serves as the allgather of a second meeting. */
	scaffold = *made;
	*made = NULL;
	config->job.exchange = gather_through;
	config->job.exchange_arg = &scaffold->core;
	config->job.exchange_explains = true;
	err = join(made, config, 0);
	cc_end_turn(&scaffold->core);
	cc_comm_free(scaffold);
	return err;
}

static void report_misspelt_settings(void)
{
	static bool reported;

	if (cc_wants_debug() && !__atomic_exchange_n(&reported, true, __ATOMIC_RELAXED))
		cc_find_misspelt(cc_debug);
}

static int init(struct collcomm_comm **made, const struct collcomm_config *given)
{
	struct cc_config config;
	int err = cc_config_resolve(&config, given, 0);
	struct cc_attendee attendee;
	int unfit = config.can_meet ? cc_process_init() : err;

	if (unfit) {
		cc_decline_exchange(&config.job, unfit);
		return unfit;
	}
	/* The directory is checked before the ranks meet, so that all hear of a failure. */
	err = err ?: cc_check_trace_setting();
	attendee = cc_attendance_begin(config.job.rank, config.job.terms.nranks);
	err = cc_comm_join(made, &config, err);
	cc_attendance_end(attendee, err);
	return err || !*made ? err : cc_comm_trace_if_asked(*made);
}

int collcomm_init(struct collcomm_comm **comm, const struct collcomm_config *config)
{
	struct collcomm_comm *made = NULL;
	struct cc_saved_error earlier;
	int err;

	if (!comm)
		return cc_report(__func__, cc_error(-EINVAL, "comm is NULL"));
	*comm = NULL;
	earlier = cc_save_error();
	report_misspelt_settings();
	err = cc_check_may_block() ?: init(&made, config);
	if (err) {
		cc_comm_free(made);
		return cc_report(__func__, err);
	}
	/* A meeting explains failures that it then gets past. */
	cc_restore_error(&earlier);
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
		transport = &comms[rank]->core.transport;
		if (rank)
			cc_shm_share(transport, &comms[0]->core.transport);
		else
			err = cc_shm_create(transport, config.job.origin, false);
		err = err ?: cc_shm_enter(transport, &config.job.host);
	}
	err = err ?: cc_choose_local_transport(comms, &config.job);
	for (int rank = 0; !err && rank < nranks; rank++) {
		cc_comm_attach(&comms[rank]->core);
		err = tune(&comms[rank]->core, &config);
		open_comm(comms[rank], &config);
	}
	for (int rank = 0; !err && rank < nranks; rank++)
		err = cc_comm_trace_if_asked(comms[rank]);
	return err;
}

int collcomm_init_all(struct collcomm_comm **comms, int nranks,
		      const struct collcomm_config *config)
{
	struct cc_saved_error earlier = cc_save_error();
	int err = comms ? cc_check_nranks(nranks) : cc_error(-EINVAL, "comms is NULL");

	if (err)
		return cc_report(__func__, err);
	for (int rank = 0; rank < nranks; rank++)
		comms[rank] = NULL;
	report_misspelt_settings();
	err = cc_check_may_block() ?: init_all(comms, nranks, config);
	if (!err)
		cc_restore_error(&earlier);
	for (int rank = 0; err && rank < nranks; rank++) {
		cc_comm_free(comms[rank]);
		comms[rank] = NULL;
	}
	return err ? cc_report(__func__, err) : 0;
}

static int drop_windows(struct cc_comm *core)
{
	struct cc_saved_error cause = cc_save_error();
	int err = 0;

	if (core->self && core->transport.ops && core->transport.process == cc_process_token)
		cc_abort_if_unfinished(core);
	while (!TAILQ_EMPTY(&core->windows.list)) {
		if (cc_window_drop(core, TAILQ_FIRST(&core->windows.list))) {
			err = -EBUSY;
			cause = cc_save_error();
		}
	}
	cc_restore_error(&cause);
	/* An engine may also hold a failed call's buffers, which need be in no window. */
	return err ?: cc_check_engines(core);
}

/* It has been ended, or the caller has never had it. */
void cc_comm_free(struct collcomm_comm *comm)
{
	struct cc_transport *transport;
	struct cc_comm *core;

	if (!comm)
		return;
	core = &comm->core;
	transport = &core->transport;
	cc_queue_exit(&comm->queue);
	core->trace = NULL;
	cc_trace_close(comm->trace_file);
	cc_lander_stop(core);
	cc_net_detach(transport->net);
	cc_control_close(transport->control);
	transport->net = NULL;
	if (transport->ops)
		transport->ops->leave(transport);
	cc_comm_release(core);
	free(comm);
}

/* The ranks of this host hear of the departure first, since a receiver may be waiting for them. */
static int drain(struct cc_comm *core)
{
	struct cc_transport *transport = &core->transport;

	if (!transport->net || transport->process != cc_process_token)
		return 0;
	cc_leave_board(transport);
	return cc_net_drain(transport->net, core->timeout_ms);
}

/* Takes every step whatever fails, and returns the error that matters most. */
static int end_comm(struct collcomm_comm *comm)
{
	int err = cc_queue_finish(&comm->queue), undelivered;
	struct cc_saved_error cause;

	err = drop_windows(&comm->core) ?: err;
	cause = cc_save_error();
	undelivered = drain(&comm->core);
	if (err || !undelivered)
		cc_restore_error(&cause);
	return err ?: undelivered;
}

int collcomm_destroy(struct collcomm_comm *comm)
{
	struct cc_saved_error cause;
	int err;

	if (!comm)
		return 0;
	err = cc_check_may_block();
	if (err)
		return cc_report(__func__, err);
	err = end_comm(comm);
	cause = cc_save_error();
	cc_comm_free(comm);
	cc_restore_error(&cause);
	return err ? cc_report(__func__, err) : 0;
}

int collcomm_abort(struct collcomm_comm *comm)
{
	int err = cc_check_comm(comm);

	if (err)
		return cc_report(__func__, err);
	cc_abort(&comm->core);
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
	comm->core.timeout_ms = timeout_ms;
	cc_net_set_timeout(comm->core.transport.net, timeout_ms);
	return 0;
}

int collcomm_rank(const struct collcomm_comm *comm)
{
	return comm ? (int)comm->core.transport.rank : cc_report(__func__, cc_check_comm(comm));
}

int collcomm_size(const struct collcomm_comm *comm)
{
	return comm ? (int)comm->core.transport.nranks : cc_report(__func__, cc_check_comm(comm));
}

/* The proxy may be counting meanwhile. */
static struct collcomm_stats read_stats(const struct collcomm_comm *comm)
{
	const struct cc_comm *core = &comm->core;
	const struct cc_transport *transport = &core->transport;
	const struct cc_net *net = transport->net;
	struct cc_net_counts counts = cc_net_count(net);
	const struct cc_algorithm *last = READ_ONCE(core->last_algorithm);

	return (struct collcomm_stats){
		.calls = READ_ONCE(core->calls),
		.staged_bytes = READ_ONCE(core->staged_bytes),
		.peer_bytes = READ_ONCE(core->peer_bytes),
		.sleeps = READ_ONCE(core->sleeps),
		.shared_bytes = div_round_up(transport->shared_bytes, transport->nranks),
		.private_bytes = sizeof(*comm) + cc_comm_private_bytes(core) +
				 cc_queue_bytes(&comm->queue) + cc_kmod_private_bytes(transport) +
				 (comm->trace_file ? CC_TRACE_MAPPED_BYTES : 0),
		.algorithm = last ? last->name : "",
		.path = last ? cc_path_name(last->path) : "",
		.isa = core->kernels->name,
		.transport = transport->ops->name,
		.waiting = cc_patience_name(core->patience),
		.pinned_bytes = READ_ONCE(transport->pinned_bytes),
		.pins = READ_ONCE(transport->pins),
		.stored_bytes = READ_ONCE(core->stored_bytes),
		.written_bytes = READ_ONCE(core->written_bytes),
		.relayed_bytes = READ_ONCE(core->relayed_bytes),
		.engine_bytes = READ_ONCE(core->engine_bytes),
		.engine_copies = READ_ONCE(core->engine_copies),
		.submissions = READ_ONCE(transport->submissions) + counts.submissions,
		.hosts = net ? net->nhosts : 1,
		.network = net ? cc_net_name(net) : "",
		.connections = counts.connections,
		.net_requests = counts.requests,
		.net_bytes = counts.bytes,
		.sent_bytes = READ_ONCE(core->sent_bytes),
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
	known = read_stats(comm);
	known.size = stats->size;
	memcpy(stats, &known, min_size(stats->size, sizeof(known)));
	return 0;
}
