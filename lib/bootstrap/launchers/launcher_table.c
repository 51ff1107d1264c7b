// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/settings_check.h"
#include "bootstrap/launchers/ancestor.h"
#include "bootstrap/launchers/launcher_table.h"

const struct cc_launcher cc_launchers[CC_LAUNCHERS] = {
	[CC_BY_COLLCOMM] = { "collcomm run",
			     { "COLLCOMM_RANK", "COLLCOMM_NRANKS" },
			     .job = { "COLLCOMM_RUN" },
			     .by_hand = true },
	[CC_BY_TORCHRUN] = { "torchrun",
			     { "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE" },
			     .job = { "TORCHELASTIC_RUN_ID" } },
	[CC_BY_WORLD_SIZE] = { "torchrun",
			       { "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE" },
			       .by_hand = true },
	[CC_BY_OPEN_MPI] = { "Open MPI",
			     { "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
			       "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE" },
			     .job = { "PMIX_NAMESPACE" },
			     .marks = { "OMPI_FILE_LOCATION" },
			     .daemons = { "prted", "orted" } },
	[CC_BY_HYDRA] = { "Hydra",
			  { "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS" },
			  .job = { "I_MPI_HYDRA_UUID" },
			  .marks = { "I_MPI_HYDRA_UUID", "MPI_LOCALNRANKS" },
			  .daemons = { "hydra_pmi_proxy" } },
	[CC_BY_MVAPICH] = { "MVAPICH",
			    { "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE",
			      "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE" },
			    .job = { "MPIRUN_ID" },
			    .daemons = { "mpispawn" } },
	[CC_BY_SLURM] = { "Slurm",
			  { "SLURM_PROCID",
			    "SLURM_STEP_NUM_TASKS", [CC_ITS_NHOSTS] = "SLURM_STEP_NUM_NODES" },
			  .job = { "SLURM_JOB_ID", "SLURM_STEP_ID" },
			  .daemons = { "slurmstepd" } },
	[CC_BY_FLUX] = { "Flux",
			 { "FLUX_TASK_RANK", "FLUX_JOB_SIZE",
			   "FLUX_TASK_LOCAL_ID", [CC_ITS_NHOSTS] = "FLUX_JOB_NNODES" },
			 .job = { "FLUX_JOB_ID" },
			 .daemons = { "flux-shell" } },
	[CC_BY_JSM] = { "JSM",
			{ "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK",
			  "JSM_NAMESPACE_LOCAL_SIZE" },
			.job = { "LSB_JOBID", "PMIX_NAMESPACE" },
			.marks = { "LSB_JOBID" } },
	/* Its size is PMI_SIZE, where a site has it set that. */
	[CC_BY_PALS] = { "PALS",
			 { "PALS_RANKID", NULL, "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE" },
			 .job = { "PALS_APID" },
			 .daemons = { "palsd" } },
	[CC_BY_PMI] = { "the PMI launcher",
			{ "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE" },
			.job = { "PMI_JOBID" } },
	/* LSB_DJOB_NUMPROC counts the job's slots, and blaunch may start fewer tasks. */
	[CC_BY_LSF] = { "LSF's blaunch",
			{ "LSF_PM_TASKID" },
			.job = { "LSB_JOBID", "LSB_JOBINDEX" },
			.first_rank = 1 },
	[CC_BY_HCCL] = { "HCCL's launcher", { "RANK_ID", "RANK_SIZE" }, .by_hand = true },
	/* Of the rest, only enough is read to know that this process has peers. */
	[CC_BY_PMIX] = { "a PMIx launcher", { "PMIX_RANK" }, .job = { "PMIX_NAMESPACE" } },
	[CC_BY_PMI_PORT] = { "mpiexec -pmi-port", { "PMI_ID" }, .job = { "PMI_PORT" } },
	[CC_BY_ALPS] = { "aprun", { "ALPS_APP_PE" } },
	[CC_BY_POE] = { "poe", { "MP_CHILD" } },
	[CC_BY_MPIRUN_RANK] = { "mpirun_rsh", { "MPIRUN_RANK" } },
	[CC_BY_MPI_RANKID] = { "Platform MPI", { "MPI_RANKID" } },
	[CC_BY_HOROVOD] = { "horovodrun", { "HOROVOD_RANK" }, .by_hand = true },
	[CC_BY_PADDLE] = { "Paddle's launcher", { "PADDLE_TRAINER_ID" }, .by_hand = true },
};

static bool gives(const struct cc_claim *claim, enum cc_launcher_number number)
{
	return claim->numbers[number] != COLLCOMM_DEFAULT;
}

static void read_numbers(struct cc_claim *claim, enum cc_launcher_kind kind)
{
	const struct cc_launcher *launcher = &cc_launchers[kind];

	*claim = (struct cc_claim){ .launcher = launcher };
	for (int i = 0; i < CC_LAUNCHER_NUMBERS; i++) {
		claim->numbers[i] = COLLCOMM_DEFAULT;
		if (launcher->numbers[i] && cc_getenv_int(launcher->numbers[i], &claim->numbers[i]))
			claim->unreadable = launcher->numbers[i];
		/* PyTorch's scripts write -1 for a process that is no rank. */
		if (claim->numbers[i] == -1 && kind != CC_BY_COLLCOMM)
			claim->numbers[i] = COLLCOMM_DEFAULT;
	}
	if (gives(claim, CC_ITS_RANK))
		claim->numbers[CC_ITS_RANK] -= launcher->first_rank;
}

static bool was_set_since_exec(const char *variable)
{
	struct cc_ancestor self = {};
	bool since = cc_ancestor_next(&self) && self.environment &&
		     !cc_ancestor_shares(&self, variable);

	free(self.environment);
	return since;
}

static bool is_made(const struct cc_claim *claim, enum cc_launcher_kind kind)
{
	const int *numbers = claim->numbers;

	switch (kind) {
	case CC_BY_TORCHRUN:
		if (!cc_getenv("TORCHELASTIC_RUN_ID"))
			return false;
		break;
	case CC_BY_WORLD_SIZE:
		if (cc_getenv("TORCHELASTIC_RUN_ID"))
			return false;
		break;
	case CC_BY_HYDRA:
		/* Other launchers set PMI_RANK too, but not this. */
		if (!gives(claim, CC_ITS_LOCAL_RANKS) && !cc_getenv("I_MPI_HYDRA_UUID"))
			return false;
		break;
	case CC_BY_SLURM:
		/* A batch script is task 0 of no step. */
		if (!numbers[CC_ITS_RANK] && !gives(claim, CC_ITS_NRANKS))
			return false;
		break;
	case CC_BY_PMIX:
		/* Open MPI 4's MPI_Init() sets this in a program that was started alone. */
		if (!numbers[CC_ITS_RANK] && was_set_since_exec("PMIX_RANK"))
			return false;
		break;
	default:
		break;
	}
	if (claim->unreadable || gives(claim, CC_ITS_RANK) || numbers[CC_ITS_LOCAL_RANKS] > 1)
		return true;
	/* A size of one needs no rank, and tells of no launcher. */
	if (numbers[CC_ITS_NRANKS] == 1 && kind != CC_BY_COLLCOMM)
		return numbers[CC_ITS_LOCAL_RANK] > 0;
	return gives(claim, CC_ITS_NRANKS) || gives(claim, CC_ITS_LOCAL_RANK);
}

static bool started_with(const struct cc_ancestor *ancestor, const struct cc_launcher *launcher)
{
	const char *const variables[] = { launcher->numbers[CC_ITS_RANK],
					  launcher->numbers[CC_ITS_NRANKS],
					  launcher->marks[0] ?: launcher->job[0],
					  launcher->marks[0] ? launcher->marks[1] :
							       launcher->job[1] };

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		if (variables[i] && !cc_ancestor_shares(ancestor, variables[i]))
			return false;
	/* Scripts set the local numbers for themselves, so those count only where no others are. */
	for (int i = 0; i < CC_LAUNCHER_NUMBERS; i++)
		if (launcher->numbers[i] && cc_getenv(launcher->numbers[i]))
			return cc_ancestor_shares(ancestor, launcher->numbers[i]);
	return true;
}

static bool is_daemon(const struct cc_ancestor *ancestor, const struct cc_launcher *launcher)
{
	for (size_t i = 0; i < ARRAY_SIZE(launcher->daemons); i++)
		if (launcher->daemons[i] && !strcmp(ancestor->name, launcher->daemons[i]))
			return true;
	return false;
}

/* It goes past a process that lacks the variables, which may have written its title over them. */
static void find_ages(struct cc_claim claims[CC_LAUNCHERS])
{
	struct cc_ancestor ancestor = {};

	while (cc_ancestor_next(&ancestor)) {
		for (struct cc_claim *claim = claims; claim < claims + CC_LAUNCHERS; claim++) {
			if (!claim->launcher)
				continue;
			if (started_with(&ancestor, claim->launcher)) {
				claim->age = ancestor.generation;
				claim->by_daemon = false;
			} else if (claim->age + 1 == ancestor.generation) {
				claim->by_daemon = is_daemon(&ancestor, claim->launcher);
			}
		}
	}
}

void cc_read_claims(struct cc_claim claims[CC_LAUNCHERS])
{
	struct cc_saved_error earlier = cc_save_error();
	unsigned int count = 0;

	for (int kind = 0; kind < CC_LAUNCHERS; kind++) {
		read_numbers(&claims[kind], kind);
		if (is_made(&claims[kind], kind))
			count++;
		else
			claims[kind].launcher = NULL;
	}
	if (count > 1)
		find_ages(claims);
	cc_restore_error(&earlier);
}
