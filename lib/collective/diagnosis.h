/* SPDX-License-Identifier: MIT */
/* Finds out why a collective will never end. */
#ifndef CC_COLLECTIVE_DIAGNOSIS_H
#define CC_COLLECTIVE_DIAGNOSIS_H

#include "collective/explanation.h"
#include "collective/net_diagnosis.h"

extern const struct cc_diagnosis cc_collective_diagnosis;

__cold int cc_fail_disagreement(struct cc_comm *comm, const struct cc_signature *mine,
				unsigned int peer, const struct cc_signature *theirs);

/* Fails if any peer is gone, has refused the current call or has made another. */
__cold int cc_check_peers(struct cc_comm *comm);

#endif
