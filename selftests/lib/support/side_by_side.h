/* SPDX-License-Identifier: GPL-2.0 */
/* For tests that mostly sleep: all run at once, each in a process of its own. */
#ifndef SUPPORT_SIDE_BY_SIDE_H
#define SUPPORT_SIDE_BY_SIDE_H

#include "ranks.h"

struct scenario {
	const char *name;
	int hosts; /* of a network that is built for it; with 0 there is none */
	struct job job;
};

/* Whether all passed. It names those that did not. */
bool run_side_by_side(const struct scenario *scenarios, size_t count);

/* Returns once the kernel has stopped it. */
void stop_process(pid_t pid);

#endif
