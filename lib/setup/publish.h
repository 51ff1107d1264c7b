/* SPDX-License-Identifier: MIT */
/* Mapping the parts of a window that are from collcomm_mem_alloc(). */
#ifndef CC_SETUP_PUBLISH_H
#define CC_SETUP_PUBLISH_H

#include "comm/comm.h"

/* A collective. @parts are by rank, and @scratch has a byte for each. */
int cc_map_published_parts(struct cc_comm *comm, struct cc_window *window,
			   const struct cc_window_part *parts, uint8_t *scratch);

#endif
