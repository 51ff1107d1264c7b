// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "threads.h"

#define LOOKS 10

bool wait_a_little(uint64_t start)
{
	cc_nap(200 * CC_USEC);
	return cc_now() < cc_deadline(start, PATIENCE_MS);
}

static int list_threads(const char *name, pid_t *last)
{
	DIR *directory = opendir("/proc/self/task");
	const struct dirent *entry;
	char text[32];
	int count = 0;

	CHECK(directory);
	while ((entry = readdir(directory))) {
		if (entry->d_name[0] == '.' ||
		    !cc_read_file(text, sizeof(text), "/proc/self/task/%s/comm", entry->d_name) ||
		    strncmp(text, name, strlen(name)) != 0)
			continue;
		*last = (pid_t)strtol(entry->d_name, NULL, 10);
		count++;
	}
	closedir(directory);
	return count;
}

int count_threads(const char *name)
{
	pid_t last;

	return list_threads(name, &last);
}

pid_t find_thread(const char *name)
{
	pid_t thread = 0;

	/* A new thread has yet to name itself. */
	EVENTUALLY(list_threads(name, &thread) == 1);
	return thread;
}

static const char *read_field(char *text, size_t size, pid_t thread, const char *field)
{
	const char *found;
	char key[64];

	CHECK(cc_read_file(text, size, "/proc/%d/task/%d/status", thread, thread));
	snprintf(key, sizeof(key), "\n%s:\t", field);
	found = strstr(text, key);
	CHECK(found);
	return found + strlen(key);
}

uint64_t thread_status(pid_t thread, const char *field, int base)
{
	char text[8192];

	return strtoull(read_field(text, sizeof(text), thread, field), NULL, base);
}

char thread_state(pid_t thread)
{
	char text[8192];

	return *read_field(text, sizeof(text), thread, "State");
}

bool mostly_sleeps(pid_t thread)
{
	for (int look = 0; look < LOOKS; look++) {
		cc_nap(2 * CC_MSEC);
		if (thread_state(thread) != 'S')
			return false;
	}
	return true;
}

/* Longer than the period at which a waiter looks for dead peers. */
bool stays_asleep(pid_t thread)
{
	uint64_t switches = thread_status(thread, "voluntary_ctxt_switches", 10);

	if (!mostly_sleeps(thread))
		return false;
	cc_nap(120 * CC_MSEC);
	return thread_state(thread) == 'S' &&
	       switches == thread_status(thread, "voluntary_ctxt_switches", 10);
}
