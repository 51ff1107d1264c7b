/* SPDX-License-Identifier: MIT */
/* The tasks by which the ranks of a group meet at its cell. */
#ifndef CC_COLLECTIVE_CELLS_H
#define CC_COLLECTIVE_CELLS_H

#include "collective/slice.h"

/* Runs the plane's current task, and may skip later ones. Returns 0, CC_BLOCKED or an error. */
int cc_do_group_task(struct cc_run *run, struct cc_plane *plane);

#endif
