/* SPDX-License-Identifier: MIT */
/* What the library keeps for a whole process, and what a fork does to it. */
#ifndef CC_BASE_PROCESS_H
#define CC_BASE_PROCESS_H

#include <sys/queue.h>

#include "base/util.h"

/*
 * A random number that names this process, as a pid cannot across namespaces. It is 0 until
 * cc_process_init(), and again in a forked child: an object that carries another is inherited.
 */
extern uint64_t cc_process_token __attribute__((visibility("hidden")));

int cc_process_init(void);

/* Guards the process-wide lists. fork() takes it too, so a child finds them whole. */
void cc_process_lock(void);
void cc_process_unlock(void);

/* A descriptor that forked children close, so that they hold no name or connection of ours. */
struct cc_fd {
	int fd; /* -1: none */
	LIST_ENTRY(cc_fd) link;
};

/*
 * A process that has closed its standard streams may still write to them, or dup2() over them.
 * Gives @fd another number if it has one of theirs. Takes and returns -1 for a failure, with errno.
 */
int cc_fd_avoid_stdio(int fd);

/* Does that too. The caller has held the lock since before @fd was opened. */
int cc_fd_adopt(struct cc_fd *owner, int fd);
void cc_fd_close_locked(struct cc_fd *owner);
void cc_fd_close(struct cc_fd *owner);
/* @to has none. */
void cc_fd_move(struct cc_fd *to, struct cc_fd *from);
/*
 * Gives this thread a table of descriptors of its own, with only the standard streams in it.
 * Returns false before Linux 5.9.
 */
bool cc_fd_leave_table(void);

/* Whether this thread may be under a seccomp filter, which can kill it for trying a system call. */
bool cc_is_under_seccomp(void);

int cc_random(void *bytes, size_t size);

#endif
