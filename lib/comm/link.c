// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "comm/failure.h"
#include "comm/link.h"

static void free_link(struct cc_comm *comm, struct cc_link *link)
{
	if (!link->pair.slab)
		free(link->pair.in);
	else if (comm->transport.process == cc_process_token)
		cc_pair_close(&comm->transport, &link->pair);
	free(link);
}

/* Only this process's progress thread rings its signals. */
static int open_remote_pair(const struct cc_comm *comm, struct cc_pair *pair)
{
	pair->in = aligned_alloc(_Alignof(struct cc_direction), sizeof(*pair->in));
	if (!pair->in)
		return cc_error(-ENOMEM, "no memory for a peer's signals");
	memset(pair->in, 0, sizeof(*pair->in));
	cc_start_direction(pair->in, comm->origin);
	return 0;
}

int cc_make_link(struct cc_comm *comm, unsigned int peer)
{
	struct cc_link *link = calloc(1, sizeof(*link)), *none = NULL;
	bool remote = cc_is_remote(&comm->transport, peer);
	int err;

	if (!link)
		return cc_fail_here(comm, cc_error(-ENOMEM, "no memory for a peer's counters"));
	err = remote ? open_remote_pair(comm, &link->pair) :
		       cc_pair_open(&comm->transport, peer, &link->pair);
	if (err) {
		free(link);
		return cc_fail_here(comm, err);
	}
	/* Pairs with the acquire in cc_find_link(). */
	if (!try_cmpxchg(&comm->links[peer], &none, link)) {
		free_link(comm, link);
		return 0;
	}
	__atomic_fetch_add(&comm->counters.link_private_bytes,
			   sizeof(*link) + remote * sizeof(struct cc_direction), __ATOMIC_RELAXED);
	__atomic_fetch_add(&comm->counters.link_shared_bytes, remote ? 0 : CC_DIRECTION_BYTES,
			   __ATOMIC_RELAXED);
	return 0;
}

void cc_close_links(struct cc_comm *comm)
{
	for (unsigned int peer = 0;
	     comm->counters.link_private_bytes && peer < comm->transport.nranks; peer++)
		if (comm->links[peer])
			free_link(comm, comm->links[peer]);
}
