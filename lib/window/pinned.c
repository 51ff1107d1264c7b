// SPDX-License-Identifier: MIT
#include <errno.h>

#include "comm/wait.h"
#include "window/pinned.h"
#include "window/windows.h"

static __cold int fail_access(struct cc_comm *comm, unsigned int owner, int err)
{
	if (err == -ENOENT)
		return cc_fail_here(comm,
				    cc_error(-ECONNRESET,
					     "rank %u died, or closed a window that was in use",
					     owner));
	if (err == -ESTALE)
		return cc_fail_here(comm,
				    cc_error(-EFAULT,
					     "rank %u has unmapped or protected memory that is still in a window; deregister a window before freeing it",
					     owner));
	errno = -err;
	err = cc_system_error("copy to or from rank %u's window through the module", owner);
	return cc_fail_here(comm, err == -EINVAL ? -EIO : err);
}

int cc_write_part(struct cc_comm *comm, const struct cc_window *window, unsigned int owner,
		  size_t offset, struct cc_span source)
{
	struct cc_transport *transport = &comm->transport;
	int err = -ENOENT;

	/* This needs no visit, since the module lets nothing through after the unpinning. */
	if (cc_window_is_open(comm, window, owner))
		err = transport->ops->window_access(transport, window->views[owner].handle, offset,
						    source, true);
	if (err == -ENOENT && !cc_window_is_open(comm, window, owner))
		return cc_fail_dropped_put(comm, transport->rank, owner);
	return err ? fail_access(comm, owner, err) : 0;
}

int cc_read_part(struct cc_comm *comm, const struct cc_window *window, unsigned int owner,
		 size_t offset, struct cc_span destination)
{
	struct cc_transport *transport = &comm->transport;
	int err = transport->ops->window_access(transport, window->views[owner].handle, offset,
						destination, false);

	return err ? fail_access(comm, owner, err) : 0;
}
