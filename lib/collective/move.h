/* SPDX-License-Identifier: MIT */
/* The tasks that move data. */
#ifndef CC_COLLECTIVE_MOVE_H
#define CC_COLLECTIVE_MOVE_H

#include "collective/slice.h"

/* Runs the plane's Memcpy or Reduce_Inline on its current slice, or gives it to an engine. */
void cc_move(struct cc_run *run, const struct cc_plane *plane);
/* Waits for the copies that engines were given. A step: it returns 0, CC_BLOCKED or an error. */
int cc_settle_copies(struct cc_run *run);

#endif
