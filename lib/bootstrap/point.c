// SPDX-License-Identifier: MIT
/* Where ranks that may be on many hosts find their root: by address, rank table or launcher. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/endpoint.h"
#include "bootstrap/launcher_channel.h"
#include "bootstrap/rank_table.h"

#define TABLE_PORT 29700
/* Below the kernel's usual range for outgoing connections. */
#define FIRST_FREE_PORT 20000
#define FREE_PORTS 9000
#define REREAD_PAUSE (250 * CC_MSEC)

static void use_range(struct cc_point *point, unsigned int first_port)
{
	point->addresses.port = min_size(first_port, UINT16_MAX + 1 - CC_PORT_RANGE);
	point->nports = CC_PORT_RANGE;
}

int cc_point_at_address(struct cc_point *point, const char *address)
{
	point->nports = 1;
	return cc_read_endpoint(address, point->host, &point->addresses.port);
}

int cc_point_here(struct cc_point *point)
{
	uint32_t random;
	int err = cc_random(&random, sizeof(random)) ?: cc_find_addresses(&point->addresses, NULL);

	if (!err)
		use_range(point, FIRST_FREE_PORT + random % FREE_PORTS);
	return err;
}

int cc_await_rank_table(struct cc_rank_table *table, const char *path, int timeout_ms)
{
	uint64_t deadline = cc_deadline(cc_run_time(), timeout_ms);
	int err;

	while ((err = cc_rank_table_read(table, path)) == -EAGAIN) {
		if (cc_run_time() + REREAD_PAUSE > deadline)
			return cc_error(-ETIMEDOUT, "%s, after %d ms", cc_error_text(), timeout_ms);
		cc_pause(REREAD_PAUSE);
	}
	return err;
}

void cc_point_in_table(struct cc_point *point, const struct cc_rank_table *table)
{
	const struct cc_table_rank *root = &table->ranks[point->rank];

	if (table->nhosts == 1)
		return;
	snprintf(point->host, sizeof(point->host), "%s", table->hosts[root->host].address);
	point->addresses.port = root->port;
	point->nports = 1;
	if (!root->port)
		use_range(point, TABLE_PORT);
}

struct invitation {
	int32_t status;
	struct cc_digest secret;
	uint16_t port;
	uint8_t addresses[CC_LAUNCHER_BYTES - 40]; /* packed */
};

_Static_assert(sizeof(struct invitation) <= CC_LAUNCHER_BYTES, "the launcher passes no more");

static int pass_invitation(struct invitation *invitation, const struct cc_job *job)
{
	struct cc_point here = {};
	struct cc_saved_error cause;
	int status = 0, err;

	if (!job->rank)
		status = cc_point_here(&here) ?:
				 cc_random(&invitation->secret, sizeof(invitation->secret));
	invitation->status = status;
	invitation->port = here.addresses.port;
	cc_pack_addresses(&here.addresses, invitation->addresses, sizeof(invitation->addresses));
	cause = cc_save_error();
	err = cc_launcher_broadcast(invitation, sizeof(*invitation), job->timeout_ms);
	if (status)
		return cc_error(status, "%s", cause.text);
	if (!err && invitation->status)
		return cc_explain_peers_failure(0, invitation->status);
	if (!err && !cc_unpack_addresses(&here.addresses, invitation->addresses,
					 sizeof(invitation->addresses)))
		return cc_error(-EPROTO, "the launcher passed on something that makes no sense");
	return err;
}

/* A launcher can be asked only once, so all communicators of a process use its one answer. */
static int get_invitation(struct invitation *invitation, const struct cc_job *job)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct invitation kept;
	static bool has_one;
	int err = 0;

	pthread_mutex_lock(&lock);
	if (!has_one)
		err = pass_invitation(&kept, job);
	has_one = !err;
	*invitation = kept;
	pthread_mutex_unlock(&lock);
	return err;
}

/* torchrun's own store holds MASTER_PORT. */
static int point_at_master(struct cc_point *point)
{
	uint16_t port;
	int err = cc_read_master(point->host, &port);

	if (!err)
		use_range(point, port + 1);
	return err;
}

static int point_at_first_node(struct cc_point *point, const char *nodes)
{
	struct cc_digest step = {};

	cc_digest_add(&step, cc_getenv("SLURM_JOB_ID"));
	cc_digest_add(&step, cc_getenv("SLURM_STEP_ID"));
	use_range(point, FIRST_FREE_PORT + (step.bytes[0] << 8 | step.bytes[1]) % FREE_PORTS);
	return cc_first_listed_host(nodes, point->host, sizeof(point->host));
}

int cc_point_by_launcher(struct cc_job *job)
{
	const struct cc_launch *launch = &job->launch;
	const char *nodes = cc_getenv("SLURM_STEP_NODELIST");
	struct cc_point *point = &job->point;
	struct invitation invitation;
	int err;

	point->rank = 0;
	if (launch->has_master)
		return point_at_master(point);
	err = get_invitation(&invitation, job);
	if (err == -ENOENT && nodes && launch->under_slurm)
		return point_at_first_node(point, nodes);
	if (err == -ENOENT)
		return cc_error(-ENODEV,
				"%s spread the job over several hosts, but cannot be asked where (%s); in an MPI program call MPI_Init() first or give config.exchange, or else set COLLCOMM_ADDRESS",
				launch->launcher, cc_error_text());
	if (err)
		return err;
	cc_unpack_addresses(&point->addresses, invitation.addresses, sizeof(invitation.addresses));
	use_range(point, invitation.port);
	job->secret = cc_digest_sign(&invitation.secret, &job->secret, sizeof(job->secret));
	return 0;
}
