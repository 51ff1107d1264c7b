// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bootstrap/params.h"
#include "channel/kmod/kmod.h"
#include "collective/collective.h"
#include "setup/transports.h"

struct vote {
	struct cc_digest host_id;
	struct cc_locality locality;
	bool shares; /* it allows shm or kmod */
	bool able;
	bool insists; /* it allows no other transport */
};

struct tally {
	int unable; /* the first such rank, or -1 */
	bool any_insists;
	bool apart;
};

static int explain_insistence(void)
{
	return cc_error(-ENODEV, "kmod is the only transport allowed, and it is off: %s",
			cc_error_text());
}

/* It also tells all ranks where each runs. */
static int take_vote(struct cc_comm *comm, const struct cc_job *job, int status,
		     struct tally *tally)
{
	struct vote mine = {}, *all = calloc(job->params.nranks, sizeof(*all));
	struct cc_context_rank *ranks = comm->context->ranks;
	int err;

	if (!all)
		return cc_fail_here(comm, cc_error(-ENOMEM, "no memory for a communicator"));
	mine.locality = job->host.locality;
	mine.locality.id[CC_DOMAIN_HOST] = ranks[job->rank].locality.id[CC_DOMAIN_HOST];
	mine.locality.id[CC_DOMAIN_POD] = job->pod;
	mine.able = !status;
	mine.insists = !job->allows_shm && job->allows_kmod;
	mine.shares = job->allows_shm || job->allows_kmod;
	mine.host_id = job->params.host_id;
	err = cc_gather(comm, CC_INIT, &mine, all, sizeof(mine));
	*tally = (struct tally){ .unable = -1 };
	for (int rank = job->params.nranks - 1; !err && rank >= 0; rank--) {
		ranks[rank].locality = all[rank].locality;
		/* A table may name two servers that turn out to be one host. */
		ranks[rank].locality.id[CC_DOMAIN_POD] =
			all[all[rank].locality.id[CC_DOMAIN_HOST]].locality.id[CC_DOMAIN_POD];
		tally->any_insists |= all[rank].insists;
		tally->apart |= !all[rank].shares ||
				!cc_digest_equal(&all[rank].host_id, &mine.host_id);
		if (!all[rank].able)
			tally->unable = rank;
	}
	free(all);
	return err;
}

/* If this rank has a @status, the thread's last error explains it. */
static int fall_back(struct cc_comm *comm, int status, const struct tally *tally)
{
	if (status)
		cc_debug("rank %u: kmod is off: %s", comm->transport.rank, cc_error_text());
	if (!tally->any_insists)
		return 0;
	if (tally->unable == (int)comm->transport.rank)
		return cc_fail_here(comm, explain_insistence());
	/* It ends with that rank's failure. */
	return cc_gather(comm, CC_INIT, NULL, NULL, 0);
}

static int create_domain(struct cc_transport *transport)
{
	struct cc_kmod_key key;
	int err = cc_kmod_create(transport, &key);

	if (!err)
		memcpy(transport->status->kmod_key, &key, sizeof(key));
	return err;
}

/* A vote lies between this and create_domain(), and orders their use of the status page. */
static int join_domain(struct cc_transport *transport)
{
	struct cc_kmod_key key;

	memcpy(&key, transport->status->kmod_key, sizeof(key));
	return cc_kmod_join(transport, &key);
}

int cc_agree_on_transport(struct cc_comm *comm, const struct cc_job *job)
{
	struct cc_transport *transport = &comm->transport;
	bool leads = transport->rank == cc_first_local(transport);
	struct tally tally = {};
	int status, err;

	/* The ranks met through the module. */
	if (transport->kmod)
		return take_vote(comm, job, 0, &tally);
	status = cc_open_kmod(job, transport);
	if (!status && leads)
		status = create_domain(transport);
	err = take_vote(comm, job, status, &tally);
	if (!err && tally.apart && !transport->net && transport->nranks > 1) {
		cc_kmod_close(transport);
		return CC_HOSTS_APART;
	}
	if (!err && tally.unable < 0) {
		status = leads ? 0 : join_domain(transport);
		err = take_vote(comm, job, status, &tally);
	}
	if (!err && tally.unable < 0) {
		cc_kmod_activate(transport);
		return 0;
	}
	cc_kmod_close(transport);
	return err ?: fall_back(comm, status, &tally);
}

int cc_choose_local_transport(struct collcomm_comm **comms, const struct cc_job *job)
{
	struct cc_kmod_key key;
	int status = 0;

	if (!job->allows_shm && !job->allows_kmod)
		return cc_error(-ENODEV, "the ranks of one process need shm or kmod; allow one");
	for (int rank = 0; !status && rank < job->params.nranks; rank++) {
		struct cc_transport *transport = &comms[rank]->core.transport;

		status = cc_open_kmod(job, transport);
		if (!status)
			status = rank ? cc_kmod_join(transport, &key) :
					cc_kmod_create(transport, &key);
	}
	for (int rank = 0; rank < job->params.nranks; rank++)
		(status ? cc_kmod_close : cc_kmod_activate)(&comms[rank]->core.transport);
	if (status)
		cc_debug("kmod is off: %s", cc_error_text());
	return status && !job->allows_shm ? explain_insistence() : 0;
}
