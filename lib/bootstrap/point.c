// SPDX-License-Identifier: MIT
/* Where ranks that may be on many hosts find their root: by address, rank table or launcher. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/endpoint.h"
#include "bootstrap/invitation.h"
#include "bootstrap/launchers/launcher_channel.h"
#include "bootstrap/rank_table/rank_table.h"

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

int cc_point_in_table(struct cc_point *point, const struct cc_rank_table *table)
{
	const struct cc_table_rank *root = &table->ranks[point->rank];
	const char *address = cc_table_address(table, point->rank);

	if (!table->spread)
		return 0;
	if (!*address)
		return cc_error(-EINVAL,
				"the rank table spans several hosts, but has no address for that of rank %d, the root; set COLLCOMM_ADDRESS too",
				point->rank);
	snprintf(point->host, sizeof(point->host), "%s", address);
	point->addresses.port = root->port;
	point->nports = 1;
	if (!root->port)
		use_range(point, TABLE_PORT);
	return 0;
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
	const struct cc_invitation *invitation;
	int err;

	point->rank = 0;
	if (launch->has_master)
		return point_at_master(point);
	err = cc_get_invitation(&invitation, launch, job->timeout_ms);
	if (err == -ENOENT && nodes && launch->under_slurm) {
		cc_debug("rank %d: the ranks need a secret or the key file: %s", job->rank,
			 cc_error_text());
		point->lacks_pmix = cc_getenv("PMIX_NAMESPACE");
		return point_at_first_node(point, nodes);
	}
	if (err == -ENOENT)
		return cc_error(-ENODEV,
				"%s spread the job over several hosts, but cannot be asked where (%s); in an MPI program call MPI_Init() first or give config.exchange, or else set COLLCOMM_ADDRESS",
				launch->launcher, cc_error_text());
	if (err)
		return err;
	if (!job->rank != !launch->rank)
		return cc_error(-EINVAL,
				"this is rank %d, but rank %d to %s, whose rank 0 must be the communicator's across hosts",
				job->rank, launch->rank, launch->launcher);
	point->invitation = invitation;
	point->addresses = invitation->addresses;
	use_range(point, invitation->addresses.port);
	cc_digest_add_bytes(&job->tag, &invitation->roots_key, sizeof(invitation->roots_key));
	return 0;
}
