/* SPDX-License-Identifier: MIT */
/* HCCL's rank tables. Reading one resolves no name and connects to nothing. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_H
#define CC_BOOTSTRAP_RANK_TABLE_H

#include <netinet/in.h>

#include "base/digest.h"

#define CC_TABLE_MAX_RANKS 4096
#define CC_TABLE_NAME_MAX 256

/*
 * Neither has a control character. The address is plausible if the table has several hosts. In
 * version 2.0 it is empty, and a host is the innermost network: a server, a board or a rack.
 */
struct cc_table_host {
	char id[CC_TABLE_NAME_MAX];
	char address[CC_TABLE_NAME_MAX]; /* container_ip, host_ip or else the id; perhaps a name */
};

struct cc_table_rank {
	unsigned int host;
	int device; /* -1: not given */
	unsigned int port; /* host_port; 0: not given */
	char address[INET6_ADDRSTRLEN]; /* its host's, if a table of version 2.0 gives that */
};

/* Hosts are in the order of their first ranks. */
struct cc_rank_table {
	unsigned int nranks;
	unsigned int nhosts;
	bool spread; /* its ranks may be on several machines */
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

/* Empty if the table does not say. */
static inline const char *cc_table_address(const struct cc_rank_table *table, unsigned int rank)
{
	const struct cc_table_rank *seat = &table->ranks[rank];

	return *seat->address ? seat->address : table->hosts[seat->host].address;
}

#endif
