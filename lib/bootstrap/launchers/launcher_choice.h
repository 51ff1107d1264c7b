/* SPDX-License-Identifier: MIT */
/* Which of the launchers' claims is this job's. */
#ifndef CC_BOOTSTRAP_LAUNCHER_CHOICE_H
#define CC_BOOTSTRAP_LAUNCHER_CHOICE_H

#include "bootstrap/launchers/launcher_table.h"

struct cc_launcher_choice {
	struct cc_claim claims[CC_LAUNCHERS];
	struct cc_claim *own; /* COLLCOMM_RANK and COLLCOMM_NRANKS, unless they were inherited */
	struct cc_claim *inner; /* the innermost of the other claims, or NULL */
	struct cc_claim *real; /* the same, of those that are not set by hand */
	struct cc_claim *rival; /* one that disagrees with @inner, and may be further in */
};

void cc_choose_launcher(struct cc_launcher_choice *choice);
bool cc_claims_agree(const struct cc_claim *a, const struct cc_claim *b);

/* Whether a script's variables or a launcher's give the job its root, as torchrun's do. */
static inline bool cc_claim_has_master(const struct cc_claim *claim)
{
	return cc_claim_is(claim, CC_BY_TORCHRUN) || cc_claim_is(claim, CC_BY_WORLD_SIZE);
}

#endif
