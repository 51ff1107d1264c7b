/* SPDX-License-Identifier: MIT */
/* A launcher's store of values, whichever protocol serves it. */
#ifndef CC_BOOTSTRAP_LAUNCHER_STORE_H
#define CC_BOOTSTRAP_LAUNCHER_STORE_H

#include "base/digest.h"
#include "base/util.h"

#define CC_LAUNCHER_BYTES 2400
/* Our names in the store begin so. */
#define CC_PMI_KEY "collcomm"

/* A rank puts one value in each round. The others can get it after a fence, which all enter. */
struct cc_launcher_store {
	int rank;
	int (*put)(struct cc_launcher_store *store, int round, const void *value, size_t size);
	int (*fence)(struct cc_launcher_store *store);
	int (*get)(struct cc_launcher_store *store, int rank, int round, void *value, size_t size);
};

struct cc_launcher_data {
	/* It may run in a thread that outlives a timeout, on a copy, and so uses nothing else. */
	int (*talk)(struct cc_launcher_store *store, struct cc_launcher_data *data);
	int nranks;
	char invitation[CC_LAUNCHER_BYTES]; /* from rank 0 to the others */
	struct cc_digest key; /* on which all have agreed */
};

#endif
