/* SPDX-License-Identifier: GPL-2.0 */
/* What the kernel says of this process's threads. */
#ifndef SUPPORT_THREADS_H
#define SUPPORT_THREADS_H

#include "ranks.h"

#define PROXY "collcomm-proxy"
#define RELAY_WORKER "collcomm-relay"

/* Naps, and returns whether there is patience left. */
bool wait_a_little(uint64_t start);

#define EVENTUALLY(condition)                                           \
	do {                                                            \
		for (uint64_t since = cc_now(); !(condition);)          \
			if (!wait_a_little(since))                      \
				FAIL("%s never came true", #condition); \
	} while (0)

/* Those whose names start with @name. */
int count_threads(const char *name);
/* There must be just one. */
pid_t find_thread(const char *name);
/* The number after "@field:" in its status file. */
uint64_t thread_status(pid_t thread, const char *field, int base);
/* As ps shows it, for a thread of any process. */
char thread_state(pid_t thread);

/* Whether, for a while, it was asleep and never woke. */
bool stays_asleep(pid_t thread);
/* Whether, for a while, every look found it asleep. It may wake for moments. */
bool mostly_sleeps(pid_t thread);

#endif
