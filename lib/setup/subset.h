/* SPDX-License-Identifier: MIT */
#ifndef CC_SETUP_SUBSET_H
#define CC_SETUP_SUBSET_H

#include "setup/handle.h"

struct cc_subset {
	struct cc_config config;
	const int *members; /* distinct ranks of the parent */
	unsigned int nranks;
	unsigned int rank; /* this one's index among them */
	uint64_t tag;
	int refusal; /* of its config, with the thread's last error. The others are told of it. */
	/* What else this rank does to its part, before all hear whether it has been made. */
	int (*adorn)(struct collcomm_comm *part, const struct collcomm_comm *parent);
};

int cc_subset(struct collcomm_comm *parent, struct cc_subset *subset, struct collcomm_comm **part);

#endif
