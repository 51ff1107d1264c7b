// SPDX-License-Identifier: GPL-2.0
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ranks.h"
#include "sandbox.h"

#define MAX_FILTERED 32

bool write_file(const char *directory, const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	file = fopen(path, "we");
	if (!file)
		return false;
	fputs(text, file);
	return !fclose(file);
}

/* Anyone but root needs a user namespace, and keeps the same user in it. */
static bool unshare_as_self(int flags)
{
	char users[64], groups[64];

	if (!geteuid())
		return !unshare(flags);
	snprintf(users, sizeof(users), "%u %u 1", geteuid(), geteuid());
	snprintf(groups, sizeof(groups), "%u %u 1", getegid(), getegid());
	return !unshare(flags | CLONE_NEWUSER) && write_file("/proc/self", "uid_map", users) &&
	       write_file("/proc/self", "setgroups", "deny") &&
	       write_file("/proc/self", "gid_map", groups);
}

static int status_of(pid_t child)
{
	int status;

	CHECK_EQ(child, waitpid(child, &status, 0));
	return status;
}

bool can_enter_namespaces(void)
{
	pid_t child = fork();

	if (!child)
		_exit(!unshare_as_self(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWNS | CLONE_NEWPID));
	return !status_of(child);
}

void enter_namespaces(int flags)
{
	pid_t child;

	CHECK(unshare_as_self(flags));
	/* Before any mount, which would otherwise show outside too. */
	if (flags & CLONE_NEWNS)
		CHECK_OK(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL));
	if (!(flags & CLONE_NEWPID))
		return;
	child = fork();
	if (child)
		_exit(!!status_of(child));
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void become_user(uid_t user)
{
	CHECK_OK(setresgid(user, user, user));
	CHECK_OK(setresuid(user, user, user));
	/* LeakSanitizer traces the process at its exit. */
	CHECK_OK(prctl(PR_SET_DUMPABLE, 1));
}

void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	CHECK_OK(syscall(SYS_capset, &header, none));
}

void limit_pinning(size_t bytes)
{
	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ bytes, bytes }));
	drop_capabilities();
}

void filter_system_calls(const int *numbers, size_t count, bool listed, unsigned int action)
{
	struct sock_filter code[MAX_FILTERED + 3] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	struct sock_fprog program = { count + 3, code };

	CHECK(count <= MAX_FILTERED);
	for (size_t i = 0; i < count; i++)
		code[1 + i] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, numbers[i], count - i, 0);
	code[1 + count] =
		(struct sock_filter)BPF_STMT(BPF_RET, listed ? SECCOMP_RET_ALLOW : action);
	code[2 + count] =
		(struct sock_filter)BPF_STMT(BPF_RET, listed ? action : SECCOMP_RET_ALLOW);
	CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

void forbid_system_call(int number)
{
	filter_system_calls(&number, 1, true, SECCOMP_RET_ERRNO | EPERM);
}

bool keep_cpus(int first, int count)
{
	cpu_set_t had, kept;
	int seen = 0;

	CHECK_OK(sched_getaffinity(0, sizeof(had), &had));
	CPU_ZERO(&kept);
	for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&kept) < count; cpu++)
		if (CPU_ISSET(cpu, &had) && seen++ >= first)
			CPU_SET(cpu, &kept);
	return CPU_COUNT(&kept) == count && !sched_setaffinity(0, sizeof(kept), &kept);
}
