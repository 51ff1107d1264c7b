/* SPDX-License-Identifier: MIT */
/* What the launcher of this process says: its place in the job, and which job that is. */
#ifndef CC_BOOTSTRAP_LAUNCHER_H
#define CC_BOOTSTRAP_LAUNCHER_H

#include "bootstrap/job.h"

/*
 * Fills in whichever of @rank and @nranks is COLLCOMM_DEFAULT from the variables, and @launch if a
 * launcher gave them. @listed is the number of ranks in the rank table, or 0.
 */
int cc_launch_place(struct cc_launch *launch, int *rank, int *nranks, unsigned int listed);
/* COLLCOMM_ID, unless it belongs to a job that this one was started from. */
const char *cc_launch_id(void);
/* Whether @variable, which holds a rank, is of this job and not inherited from another. */
bool cc_launch_owns(const char *variable);
/* Adds what tells the launcher's job from others, if there is a launcher. */
void cc_launch_identify(struct cc_digest *name);
/* The same, but only what is equal on all hosts. */
void cc_launch_tag(struct cc_digest *tag);
/* Whether cc_launch_identify() adds a value that tells jobs apart, and not just a launcher. */
bool cc_launch_names_job(void);

#endif
