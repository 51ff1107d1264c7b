/* SPDX-License-Identifier: MIT */
/* The launchers, and what each one's variables claim about this process. */
#ifndef CC_BOOTSTRAP_LAUNCHER_TABLE_H
#define CC_BOOTSTRAP_LAUNCHER_TABLE_H

#include <collcomm.h>

#include "base/util.h"

/* Where claims agree and are equally old, the first is used. */
enum cc_launcher_kind {
	CC_BY_COLLCOMM,
	CC_BY_TORCHRUN,
	CC_BY_WORLD_SIZE,
	CC_BY_OPEN_MPI,
	CC_BY_HYDRA,
	CC_BY_MVAPICH,
	CC_BY_SLURM,
	CC_BY_FLUX,
	CC_BY_JSM,
	CC_BY_PALS,
	CC_BY_PMI,
	CC_BY_LSF,
	CC_BY_HCCL,
	CC_BY_PMIX,
	CC_BY_PMI_PORT,
	CC_BY_ALPS,
	CC_BY_POE,
	CC_BY_MPIRUN_RANK,
	CC_BY_MPI_RANKID,
	CC_BY_HOROVOD,
	CC_BY_PADDLE,
	CC_LAUNCHERS
};

enum cc_launcher_number {
	CC_ITS_RANK,
	CC_ITS_NRANKS,
	CC_ITS_LOCAL_RANK,
	CC_ITS_LOCAL_RANKS,
	CC_ITS_NHOSTS,
	CC_LAUNCHER_NUMBERS
};

struct cc_launcher {
	const char *name;
	const char *numbers[CC_LAUNCHER_NUMBERS]; /* the variables that hold them */
	const char *job[2]; /* variables that name the job and its step on all hosts */
	/* Variables that no other launcher sets, which date its claim; @job if there are none. */
	const char *marks[2];
	/* Processes that start ranks with an environment which they were sent, and do not show. */
	const char *daemons[2];
	int first_rank;
	bool by_hand; /* scripts set these variables too, often from another launcher's */
};

extern const struct cc_launcher cc_launchers[CC_LAUNCHERS];

struct cc_claim {
	const struct cc_launcher *launcher; /* NULL: its variables are not set */
	int numbers[CC_LAUNCHER_NUMBERS]; /* COLLCOMM_DEFAULT where they are not given */
	const char *unreadable; /* a variable that holds no number */
	/* The generation of the oldest process that started with these values; 0 if none did. */
	unsigned int age;
	bool by_daemon; /* that process's parent is one of the launcher's daemons */
};

void cc_read_claims(struct cc_claim claims[CC_LAUNCHERS]);

static inline int cc_claimed_rank(const struct cc_claim *claim)
{
	return claim->numbers[CC_ITS_RANK];
}

static inline int cc_claimed_nranks(const struct cc_claim *claim)
{
	return claim->numbers[CC_ITS_NRANKS];
}

static inline bool cc_claim_is_whole(const struct cc_claim *claim)
{
	return cc_claimed_rank(claim) != COLLCOMM_DEFAULT &&
	       cc_claimed_nranks(claim) != COLLCOMM_DEFAULT;
}

static inline bool cc_claim_is(const struct cc_claim *claim, enum cc_launcher_kind kind)
{
	return claim && claim->launcher == &cc_launchers[kind];
}

#endif
