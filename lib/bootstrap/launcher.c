// SPDX-License-Identifier: MIT
/* What other launchers say in the environment. `collcomm run` sets the COLLCOMM_* variables. */
#include <stdio.h>
#include <sys/socket.h>

#include "base/settings.h"
#include "bootstrap/bootstrap.h"

struct launcher {
	const char *name;
	const char *rank;
	const char *nranks;
	const char *local_ranks;
	const char *nhosts;
	const char *identity[4];
	const char *job_socket; /* a descriptor whose other end is the job's own process */
};

/* Launchers nest and their variables are inherited, so the likeliest to be innermost is first. */
static const struct launcher launchers[] = {
	{ "torchrun", "RANK", "WORLD_SIZE", .local_ranks = "LOCAL_WORLD_SIZE",
	  .identity = { "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_ADDR",
			"MASTER_PORT" } },
	{ "Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
	  .local_ranks = "OMPI_COMM_WORLD_LOCAL_SIZE", .identity = { "PMIX_NAMESPACE" } },
	{ "Hydra", "PMI_RANK", "PMI_SIZE", .local_ranks = "MPI_LOCALNRANKS",
	  .identity = { "I_MPI_HYDRA_UUID" }, .job_socket = "PMI_FD" },
	{ "Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", .nhosts = "SLURM_STEP_NUM_NODES",
	  .identity = { "SLURM_JOB_ID", "SLURM_STEP_ID" } },
};

/* MPICH gives its jobs no name in the environment, but each has one proxy on a host. */
static void add_socket_owner(struct cc_digest *identity, const char *variable)
{
	socklen_t length = sizeof(struct ucred);
	struct ucred owner;
	char text[16];
	int fd = -1;

	if (cc_getenv_int(variable, &fd) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &length))
		return;
	snprintf(text, sizeof(text), "%d", owner.pid);
	cc_digest_add(identity, text);
}

static int read_launcher(const struct launcher *launcher, struct cc_launch *launch)
{
	int local_ranks = -1, nhosts = 1;
	int err = cc_getenv_int(launcher->rank, &launch->rank) ?:
			  cc_getenv_int(launcher->nranks, &launch->nranks);

	if (!err && launcher->local_ranks)
		err = cc_getenv_int(launcher->local_ranks, &local_ranks);
	if (!err && launcher->nhosts)
		err = cc_getenv_int(launcher->nhosts, &nhosts);
	launch->launcher = launcher->name;
	launch->many_hosts = nhosts > 1 || (local_ranks > 0 && local_ranks < launch->nranks);
	cc_digest_add(&launch->identity, launcher->name);
	for (size_t i = 0; i < ARRAY_SIZE(launcher->identity) && launcher->identity[i]; i++)
		cc_digest_add(&launch->identity, cc_getenv(launcher->identity[i]));
	if (launcher->job_socket)
		add_socket_owner(&launch->identity, launcher->job_socket);
	return err;
}

int cc_launch_detect(struct cc_launch *launch)
{
	*launch = (struct cc_launch){};
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (cc_getenv(launchers[i].rank) && cc_getenv(launchers[i].nranks))
			return read_launcher(&launchers[i], launch);
	return 0;
}
