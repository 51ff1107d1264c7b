/* SPDX-License-Identifier: MIT */
/* What a rank table says. */
#ifndef CC_BOOTSTRAP_RANK_TABLE_TYPES_H
#define CC_BOOTSTRAP_RANK_TABLE_TYPES_H

#include <netinet/in.h>

#include "base/digest.h"
#include "base/util.h"

#define CC_TABLE_MAX_RANKS CC_MAX_RANKS
#define CC_TABLE_NAME_MAX 256

/*
 * Neither has a control character. The address is plausible if the table has several hosts. In
 * version 2.0 it is empty, and a host is the innermost network: a server, a board or a rack.
 */
struct cc_table_host {
	char id[CC_TABLE_NAME_MAX];
	char address[CC_TABLE_NAME_MAX]; /* container_ip, host_ip or else the id; perhaps a name */
	unsigned int pod; /* its super pod, counting from 1; 0: the table has none */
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

#endif
