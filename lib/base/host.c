// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"

#define CACHE_FILE "/sys/devices/system/cpu/cpu%u/cache/index%d/%s"
#define MAX_CACHES 8
#define MAX_NODES 64
#define CGROUP_ROOT "/sys/fs/cgroup"

bool cc_read_file(char *text, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	ssize_t got;
	int fd;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	got = read(fd, text, size - 1);
	close(fd);
	if (got <= 0)
		return false;
	text[got] = '\0';
	return true;
}

unsigned int cc_cpus_common(const struct cc_cpus *a, const struct cc_cpus *b)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(a->words); i++)
		if (a->words[i] & b->words[i])
			count += __builtin_popcountll(a->words[i] & b->words[i]);
	return count;
}

/* Counts the CPUs in a list such as "0-3,8". */
static unsigned int count_cpu_list(char *list)
{
	unsigned int count = 0;

	do {
		unsigned long first = strtoul(list, &list, 10);

		count += *list == '-' ? strtoul(list + 1, &list, 10) - first + 1 : 1;
	} while (*list++ == ',');
	return count;
}

static unsigned int find_node(unsigned int cpu)
{
	char path[64];

	for (unsigned int node = 0; node < MAX_NODES; node++) {
		snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/node%u", cpu, node);
		if (!access(path, F_OK))
			return node;
	}
	return 0;
}

static void probe_caches(struct cc_host *host)
{
	long l2 = sysconf(_SC_LEVEL2_CACHE_SIZE), l3 = sysconf(_SC_LEVEL3_CACHE_SIZE);
	unsigned int cpu = 0;
	char text[256];

	host->l2_bytes = l2 > 0 ? (size_t)l2 : CC_MIB;
	host->l3_bytes = l3 > 0 ? (size_t)l3 : 16 * CC_MIB;
	host->l3_cpus = cc_cpus_count(&host->allowed);
	while (!cc_cpus_has(&host->allowed, cpu))
		cpu++;
	host->node = find_node(cpu);
	/* sysfs knows better: the C library adds up AMD's caches, and does not know Arm's. */
	for (int index = 0; index < MAX_CACHES; index++) {
		uint64_t bytes;
		char level[8];

		if (!cc_read_file(level, sizeof(level), CACHE_FILE, cpu, index, "level") ||
		    !cc_read_file(text, sizeof(text), CACHE_FILE, cpu, index, "size"))
			break;
		bytes = strtoull(text, NULL, 10) * CC_KIB;
		if (bytes && level[0] == '2')
			host->l2_bytes = bytes;
		if (!bytes || level[0] != '3')
			continue;
		host->l3_bytes = bytes;
		if (!cc_read_file(text, sizeof(text), CACHE_FILE, cpu, index, "shared_cpu_list"))
			continue;
		host->l3_cpus = max_size(count_cpu_list(text), 1);
		host->l3_first_cpu = strtoul(text, NULL, 10);
	}
}

/* The limit that one cgroup sets, in either version's files; 0: none. */
static uint32_t group_quota(const char *group)
{
	long long quota, period;
	char text[64], *rest;

	if (cc_read_file(text, sizeof(text), "%s/cpu.max", group)) {
		quota = strtoll(text, &rest, 10);
		period = strtoll(rest, NULL, 10);
	} else if (cc_read_file(text, sizeof(text), "%s/cpu.cfs_quota_us", group)) {
		quota = strtoll(text, NULL, 10);
		if (quota <= 0 || !cc_read_file(text, sizeof(text), "%s/cpu.cfs_period_us", group))
			return 0;
		period = strtoll(text, NULL, 10);
	} else {
		return 0;
	}
	if (quota <= 0 || period <= 0)
		return 0;
	return min_size(div_round_up(quota * 1000, period), UINT32_MAX);
}

/* Every ancestor's limit applies. In a container the mount's root may be the only one to exist. */
static void probe_hierarchy(struct cc_host *host, const char *mount, const char *path)
{
	char group[PATH_MAX];

	snprintf(group, sizeof(group), "%s%s", mount, path);
	for (;;) {
		uint32_t quota = group_quota(group);
		struct stat dir;

		if (quota && (!host->quota_millicpus || quota <= host->quota_millicpus) &&
		    !stat(group, &dir)) {
			host->quota_millicpus = quota;
			host->quota_group = dir.st_ino;
		}
		if (strlen(group) <= strlen(mount))
			return;
		*strrchr(group, '/') = '\0';
	}
}

static bool has_cpu_controller(char *controllers)
{
	while (controllers)
		if (!strcmp(strsep(&controllers, ","), "cpu"))
			return true;
	return false;
}

static void probe_quota(struct cc_host *host)
{
	char text[4096], *lines = text;

	if (!cc_read_file(text, sizeof(text), "/proc/self/cgroup"))
		return;
	while (lines) {
		/* A line is "number:controllers:path". */
		char *path = strsep(&lines, "\n"), *controllers;

		strsep(&path, ":");
		controllers = strsep(&path, ":");
		if (!path || path[0] != '/')
			continue;
		if (!controllers[0])
			probe_hierarchy(host, CGROUP_ROOT, path);
		else if (has_cpu_controller(controllers))
			probe_hierarchy(host, CGROUP_ROOT "/cpu", path);
	}
}

static bool is_amd(void)
{
#ifdef __x86_64__
	unsigned int leaf = 0, vendor[3];

	__asm__("cpuid" : "+a"(leaf), "=b"(vendor[0]), "=d"(vendor[1]), "=c"(vendor[2]));
	return !memcmp(vendor, "AuthenticAMD", sizeof(vendor));
#else
	return false;
#endif
}

void cc_host_probe(struct cc_host *host)
{
	memset(host, 0, sizeof(*host));
	if (sched_getaffinity(0, sizeof(host->allowed), (cpu_set_t *)&host->allowed))
		host->allowed.words[0] = 1;
	probe_caches(host);
	probe_quota(host);
	host->amd = is_amd();
}
