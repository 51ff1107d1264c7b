/* SPDX-License-Identifier: MIT */
/* Taking this rank's memory back from its peers, without waiting for one that is stopped. */
#ifndef CC_WINDOW_REVOKE_H
#define CC_WINDOW_REVOKE_H

#include "comm/wait.h"

/*
 * Closes this rank's part, and sees to it that no peer of this host writes it again. A put that is
 * cut short ends the communicator. Returns 0 or -EBUSY, and may be called again.
 */
int cc_revoke_window(struct cc_comm *comm, struct cc_window *window);

/* The same for the @output in @window of a collective whose failure has been posted. */
__cold void cc_revoke_output(struct cc_comm *comm, const struct cc_window *window,
			     struct cc_span output);

/* These two go round each step of a collective that stores to its peers' outputs. */
static inline int cc_begin_peer_stores(struct cc_comm *comm)
{
	WRITE_ONCE(comm->self->access.call, cc_windows_mark(comm));
	/* Orders the mark before the look. Pairs with the barrier in cc_revoke_output(). */
	smp_mb();
	return cc_check_failure(comm);
}

static inline void cc_end_peer_stores(struct cc_comm *comm)
{
	/* After the stores. Pairs with the acquire in is_storing(). */
	smp_store_release(&comm->self->access.call, 0);
}

#endif
