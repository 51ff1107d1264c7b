/* SPDX-License-Identifier: MIT */
#ifndef CC_SETUP_SPLIT_H
#define CC_SETUP_SPLIT_H

#include "setup/handle.h"

struct cc_split {
	struct cc_config config;
	int color;
	int key;
	/* What else this rank does to its part, before all hear whether the split has worked. */
	int (*adorn)(struct cc_split *split, struct collcomm_comm *part,
		     const struct collcomm_comm *parent);
};

/* The collective itself, once all ranks have arrived. It does not end the turn. */
int cc_split(struct collcomm_comm *parent, struct cc_split *split, struct collcomm_comm **part);

#endif
