/* SPDX-License-Identifier: MIT */
/*
 * Reaching a peer's pinned part of a window. Its mapping has only whole pages, and those may have
 * stopped being the ones that the owner sees. The module copies all that the mapping cannot take.
 */
#ifndef CC_WINDOW_PINNED_H
#define CC_WINDOW_PINNED_H

#include "comm/comm.h"

/* Whether the byte at @offset is in the mapping. Cuts *@bytes to those of which the same holds. */
static inline bool cc_cut_at_mapping(const struct cc_window_view *view, size_t offset,
				     size_t *bytes)
{
	if (offset >= view->mappable.end)
		return false;
	if (offset < view->mappable.start) {
		*bytes = min_size(*bytes, view->mappable.start - offset);
		return false;
	}
	*bytes = min_size(*bytes, view->mappable.end - offset);
	return true;
}

/* These copy to and from the owner's address. An error has ended the communicator. */
int cc_write_part(struct cc_comm *comm, const struct cc_window *window, unsigned int owner,
		  size_t offset, struct cc_span source);
int cc_read_part(struct cc_comm *comm, const struct cc_window *window, unsigned int owner,
		 size_t offset, struct cc_span destination);

#endif
