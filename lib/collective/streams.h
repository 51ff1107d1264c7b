/* SPDX-License-Identifier: MIT */
/* A plan's messages between hosts. */
#ifndef CC_COLLECTIVE_STREAMS_H
#define CC_COLLECTIVE_STREAMS_H

#include "collective/slice.h"

/* What CC_ROOM_STREAMS must hold. */
size_t cc_streams_bytes(unsigned int nranks);
/* Lists those of the plane's current task. Returns 0 or an error. */
int cc_list_remote_messages(struct cc_run *run, struct cc_plane *plane);
/* Tries each that is listed. Returns whether any bytes moved, or an error. */
int cc_move_remote_messages(struct cc_run *run, struct cc_plane *plane);
/* Whether all that was sent no longer needs this process. */
bool cc_flush_streams(struct cc_run *run);
/* For a run that has messages listed or unflushed, and cannot get on. CC_BLOCKED or an error. */
int cc_stall_on_streams(struct cc_run *run);

#endif
