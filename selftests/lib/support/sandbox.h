/* SPDX-License-Identifier: GPL-2.0 */
/* Puts the calling process in the kinds of place where users run. */
#ifndef SUPPORT_SANDBOX_H
#define SUPPORT_SANDBOX_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

bool can_enter_namespaces(void);
/* With CLONE_NEWPID it returns in a child, whose exit status the caller then takes. */
void enter_namespaces(int flags);
void become_user(uid_t user);
void drop_capabilities(void);
/* Lowers the memlock limit, and makes root obey it. */
void limit_pinning(size_t bytes);

/* The listed system calls, or with @listed false all others, get a SECCOMP_RET_* @action. */
void filter_system_calls(const int *numbers, size_t count, bool listed, unsigned int action);
/* It gives EPERM. */
void forbid_system_call(int number);

/* Keeps @count of the CPUs that the thread has, from its @first. False if it has too few. */
bool keep_cpus(int first, int count);

bool write_file(const char *directory, const char *name, const char *text);

#endif
