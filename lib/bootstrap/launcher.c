// SPDX-License-Identifier: MIT
/* What other launchers say in the environment. `collcomm run` sets the COLLCOMM_* variables. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
	  .identity = { "TORCHELASTIC_RUN_ID", "MASTER_PORT" } },
	{ "Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
	  .local_ranks = "OMPI_COMM_WORLD_LOCAL_SIZE", .identity = { "PMIX_NAMESPACE" } },
	{ "Hydra", "PMI_RANK", "PMI_SIZE", .local_ranks = "MPI_LOCALNRANKS",
	  .identity = { "I_MPI_HYDRA_UUID" }, .job_socket = "PMI_FD" },
	{ "Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", .nhosts = "SLURM_STEP_NUM_NODES",
	  .identity = { "SLURM_JOB_ID", "SLURM_STEP_ID" } },
};

static const struct launcher *find_launcher(void)
{
	/* srun --mpi=pmi2 sets Hydra's variables too, but for the count of local ranks. */
	bool srun_not_hydra = cc_getenv("SLURM_STEP_NUM_TASKS") && !cc_getenv("MPI_LOCALNRANKS");

	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++) {
		if (launchers[i].job_socket && srun_not_hydra)
			continue;
		if (cc_getenv(launchers[i].rank) && cc_getenv(launchers[i].nranks))
			return &launchers[i];
	}
	return NULL;
}

static int read_launch(struct cc_launch *launch)
{
	const struct launcher *launcher = find_launcher();
	int local_ranks = -1, nhosts = 1, err;

	*launch = (struct cc_launch){};
	/* Or else each rank would be a job of its own, and its results wrong. */
	if (!launcher && cc_getenv("PMI_PORT") && cc_getenv("PMI_ID"))
		return cc_error(-EINVAL,
				"mpiexec -pmi-port does not say which rank this is; leave that option out, or set COLLCOMM_RANK and COLLCOMM_NRANKS");
	if (!launcher)
		return 0;
	err = cc_getenv_int(launcher->rank, &launch->rank);
	err = err ?: cc_getenv_int(launcher->nranks, &launch->nranks);
	if (!err && launcher->local_ranks)
		err = cc_getenv_int(launcher->local_ranks, &local_ranks);
	if (!err && launcher->nhosts)
		err = cc_getenv_int(launcher->nhosts, &nhosts);
	launch->launcher = launcher->name;
	launch->has_master = launcher == &launchers[0];
	launch->under_slurm = launcher->nhosts;
	launch->many_hosts = nhosts > 1 || (local_ranks > 0 && local_ranks < launch->nranks);
	launch->hosts_unknown = !launcher->nhosts && local_ranks < 0;
	return err;
}

int cc_launch_place(struct cc_launch *launch, int *rank, int *nranks, unsigned int listed)
{
	int err = 0;

	/* A caller who asks for one rank means this process, whatever launched it. */
	if (*nranks == 1 && *rank == COLLCOMM_DEFAULT)
		*rank = 0;
	if (*nranks == COLLCOMM_DEFAULT)
		err = cc_getenv_int("COLLCOMM_NRANKS", nranks);
	if (!err && *rank == COLLCOMM_DEFAULT)
		err = cc_getenv_int("COLLCOMM_RANK", rank);
	if (!err && (*nranks == COLLCOMM_DEFAULT || *rank == COLLCOMM_DEFAULT))
		err = read_launch(launch);
	if (launch->launcher && *nranks == COLLCOMM_DEFAULT)
		*nranks = launch->nranks;
	if (launch->launcher && *rank == COLLCOMM_DEFAULT)
		*rank = *nranks == 1 ? 0 : launch->rank;
	return !err && listed && *rank == COLLCOMM_DEFAULT ? cc_getenv_int("RANK_ID", rank) : err;
}

const char *cc_launch_id(void)
{
	return cc_setting(CC_SETTING_ID);
}

bool cc_launch_owns(const char *variable)
{
	return strcmp(variable, "PMI_RANK") != 0 || !cc_getenv("OMPI_COMM_WORLD_RANK");
}

/* MPICH gives its jobs no name in the environment, but each has one proxy on a host. */
static void add_socket_owner(struct cc_digest *name, const char *fd)
{
	socklen_t length = sizeof(struct ucred);
	struct ucred owner;
	char text[16];

	if (!fd || getsockopt(strtol(fd, NULL, 10), SOL_SOCKET, SO_PEERCRED, &owner, &length))
		return;
	snprintf(text, sizeof(text), "%d", owner.pid);
	cc_digest_add(name, text);
}

void cc_launch_tag(struct cc_digest *tag)
{
	const struct launcher *launcher = find_launcher();

	if (!launcher)
		return;
	cc_digest_add(tag, launcher->name);
	for (size_t i = 0; i < ARRAY_SIZE(launcher->identity) && launcher->identity[i]; i++)
		cc_digest_add(tag, cc_getenv(launcher->identity[i]));
}

void cc_launch_identify(struct cc_digest *name)
{
	const struct launcher *launcher = find_launcher();

	cc_launch_tag(name);
	if (launcher == &launchers[0])
		cc_digest_add(name, cc_getenv("TORCHELASTIC_RESTART_COUNT"));
	if (launcher && launcher->job_socket)
		add_socket_owner(name, cc_getenv(launcher->job_socket));
}
