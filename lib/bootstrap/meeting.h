/* SPDX-License-Identifier: MIT */
/* How the ranks of a job find each other, and come to share memory. */
#ifndef CC_BOOTSTRAP_MEETING_H
#define CC_BOOTSTRAP_MEETING_H

#include "bootstrap/job.h"

/*
 * Gives @transport the memory of its host's ranks, and a network if there are others, and enters
 * it. The other ranks may not all have come yet.
 *
 * A rank that has already failed passes its error as @err, with the thread's last error explaining
 * it. It still comes, to tell the others.
 * The caller closes its network, and leaves it if it has operations, even after a failure.
 */
int cc_meet(struct cc_job *job, struct cc_transport *transport, int err);

/* Whether this process could host a meeting. Changes the job's name. */
int cc_try_meeting(struct cc_job *job);

#endif
