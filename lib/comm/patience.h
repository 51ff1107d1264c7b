/* SPDX-License-Identifier: MIT */
/* How long a rank stays awake when it waits. */
#ifndef CC_COMM_PATIENCE_H
#define CC_COMM_PATIENCE_H

#include "channel/status_page.h"

/* How a rank passes the time before it sleeps. */
enum cc_patience {
	CC_SPIN, /* its CPU is its own */
	CC_YIELD, /* a peer may need its CPU */
	CC_SLEEP, /* waiting awake would use up a CPU quota that peers share */
};

/* How many ranks there are for each of @rank's CPUs, rounded up. */
unsigned int cc_count_sharers(const struct cc_member *members, unsigned int nranks,
			      unsigned int rank);
/* How rank @rank should wait, given what every rank found of its host. */
enum cc_patience cc_choose_patience(const struct cc_member *members, unsigned int nranks,
				    unsigned int rank);
const char *cc_patience_name(enum cc_patience patience);

#endif
