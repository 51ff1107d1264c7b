/* SPDX-License-Identifier: MIT */
/* HCCL's rank tables. Reading one resolves no name and connects to nothing. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_H
#define CC_BOOTSTRAP_RANK_TABLE_H

#include "base/digest.h"

#define CC_TABLE_MAX_RANKS 4096
#define CC_TABLE_NAME_MAX 256

/* Neither has a control character. The address is plausible if the table has several hosts. */
struct cc_table_host {
	char id[CC_TABLE_NAME_MAX];
	char address[CC_TABLE_NAME_MAX]; /* container_ip, host_ip or else the id; perhaps a name */
};

struct cc_table_rank {
	unsigned int host;
	int device; /* -1: not given */
	unsigned int port; /* host_port; 0: not given */
};

/* Hosts are in the order of their first ranks. */
struct cc_rank_table {
	unsigned int nranks;
	unsigned int nhosts;
	struct cc_table_rank *ranks;
	struct cc_table_host *hosts;
	struct cc_digest identity; /* of all the above, however the file was saved */
};

/*
 * -EAGAIN if its status says that it is still being written, and -EOPNOTSUPP without Jansson. Any
 * error is explained with the file, the place and the cause, and leaves nothing to free.
 */
int cc_rank_table_read(struct cc_rank_table *table, const char *path);
void cc_rank_table_free(struct cc_rank_table *table);

#endif
