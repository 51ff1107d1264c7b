// SPDX-License-Identifier: MIT
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "bootstrap/attend.h"
#include "bootstrap/exchange.h"
#include "bootstrap/local_socket.h"
#include "bootstrap/meeting.h"
#include "bootstrap/note.h"
#include "bootstrap/rendezvous.h"
#include "bootstrap/rendezvous_gather.h"
#include "bootstrap/root_address.h"
#include "bootstrap/spare_descriptors.h"

/* With fewer, a rank can neither join nor be sure to tell the others. */
#define FEWEST_DESCRIPTORS 3

struct arrival {
	struct cc_job *job;
	struct cc_hello hello;
	struct cc_transport *transport;
	bool told_nobody; /* of its failure, for want of a descriptor */
};

static int meet(struct arrival *arrival)
{
	struct cc_job *job = arrival->job;
	struct cc_local_socket local;
	int err;

	err = job->exchange ?
		      cc_meet_by_exchange(job, &local, &arrival->hello, arrival->transport) :
		      cc_local_socket_open(&local, &job->name, job->socket_dir);
	if (!err && !arrival->transport->ops)
		err = cc_attend(job, &local, &arrival->hello, arrival->transport);
	cc_local_socket_close(&local);
	return err;
}

static int meet_at_root(struct arrival *arrival)
{
	struct cc_job *job = arrival->job;
	struct cc_rendezvous rendezvous;
	int err;

	job->exchange_kind = job->root_address.invited ? CC_EXCHANGE_TRUSTED : CC_EXCHANGE_AT_ROOT;
	err = cc_rendezvous_open(&rendezvous, job, &arrival->hello);
	arrival->told_nobody = rendezvous.told_nobody;
	job->met_at = rendezvous.met_at;
	job->exchange = cc_rendezvous_exchange;
	job->exchange_arg = &rendezvous;
	job->exchange_explains = true;
	err = err ?: meet(arrival);
	job->exchange_arg = NULL;
	cc_rendezvous_close(&rendezvous);
	return err;
}

static int arrive(void *arg)
{
	struct arrival *arrival = arg;

	return arrival->job->root_address.nports ? meet_at_root(arrival) : meet(arrival);
}

int cc_meet(struct cc_job *job, struct cc_transport *transport, int err)
{
	struct arrival arrival = { .job = job, .transport = transport };
	struct cc_note *note = &arrival.hello.note;

	transport->rank = job->rank;
	transport->nranks = job->params.nranks;
	transport->nlocal = job->params.nranks;
	if (job->params.nranks == 1)
		return err ?: cc_enter_alone(job, transport);
	/* Each rank sees this for itself, so it need tell nobody. */
	if (job->params.nranks > CC_MAX_HOST_RANKS && !job->exchange && !job->launch.launcher &&
	    !job->root_address.nports)
		return cc_error(-EINVAL,
				"%d ranks are to meet on one host, which takes at most %d; use more hosts, and an address, a rank table or a launcher",
				job->params.nranks, CC_MAX_HOST_RANKS);
	arrival.hello.rank = job->rank;
	arrival.hello.params = job->params;
	arrival.hello.proof = job->session;
	arrival.hello.caller = cc_process_token ^ (uint64_t)gettid() << 1;
	cc_note_fill(note, err ? cc_blame(job->rank, err) : 0, 0);
	err = job->launch.launcher ? cc_root_by_launcher(job) : 0;
	/* An allgather takes a failure to the others with no descriptor of ours. */
	if (!err && !job->exchange) {
		err = cc_check_spare_descriptors(FEWEST_DESCRIPTORS);
		arrival.told_nobody = err;
	}
	err = err ?: arrive(&arrival);
	if (arrival.told_nobody) {
		if (!note->status)
			cc_note_fill(note, cc_blame(job->rank, err), 0);
		cc_with_spare_descriptors(arrive, &arrival);
	}
	return note->status ? cc_error(note->status, "%s", note->text) : err;
}

int cc_try_meeting(struct cc_job *job)
{
	struct cc_local_socket local;
	int err = cc_random(&job->name, sizeof(job->name));

	if (err)
		return err;
	err = cc_local_socket_open(&local, &job->name, job->socket_dir) ?:
		      cc_local_socket_claim(&local);
	cc_local_socket_close(&local);
	return err;
}
