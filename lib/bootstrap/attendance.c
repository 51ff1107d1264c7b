// SPDX-License-Identifier: MIT
/*
 * The name is "PID/fd/N:RANDOM". Ranks open the memfd through /proc, because wrappers may close a
 * descriptor that they inherit. Where they cannot, they wait for a missing rank until the timeout.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/barrier.h"
#include "base/error.h"
#include "base/memfd.h"
#include "base/process.h"
#include "base/settings.h"
#include "bootstrap/attendance.h"
#include "bootstrap/launchers/launcher_choice.h"

#define BYTES (CC_MAX_RANKS * sizeof(struct cc_attendance))
#define FILE_PREFIX "collcomm-run:"

struct cc_attendance *cc_attendance_create(char name[CC_ATTENDANCE_NAME_MAX])
{
	uint64_t random = 0;
	char file[64];
	void *all;
	int fd;

	cc_random(&random, sizeof(random));
	snprintf(file, sizeof(file), FILE_PREFIX "%016" PRIx64, random);
	fd = cc_memfd_create(file, BYTES);
	snprintf(name, CC_ATTENDANCE_NAME_MAX, "%d/fd/%d:%016" PRIx64, getpid(), fd, random);
	return fd < 0 || cc_memfd_map(fd, 0, BYTES, &all) ? NULL : all;
}

bool cc_attendance_is_stuck(const struct cc_attendance *waiter, const struct cc_attendance *gone)
{
	/* Pairs with the release in cc_attendance_end(), so that no finished init seems to wait. */
	uint32_t succeeded = smp_load_acquire(&waiter->succeeded);

	return READ_ONCE(waiter->waiting) && succeeded >= READ_ONCE(gone->begun);
}

static struct cc_attendance *map(const char *name)
{
	char path[2 * CC_ATTENDANCE_NAME_MAX], link[128] = "", expected[128];
	const char *colon = strchr(name, ':');
	void *all;
	int fd, err;

	if (!colon || strlen(name) >= CC_ATTENDANCE_NAME_MAX)
		return NULL;
	snprintf(path, sizeof(path), "/proc/%.*s", (int)(colon - name), name);
	snprintf(expected, sizeof(expected), "/memfd:" FILE_PREFIX "%s (deleted)", colon + 1);
	/* In another PID namespace, the path may lead to any file. */
	if (readlink(path, link, sizeof(link) - 1) < 0 || strcmp(link, expected) != 0)
		return NULL;
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	err = cc_memfd_map(fd, 0, BYTES, &all);
	close(fd);
	return err ? NULL : all;
}

struct cc_attendee cc_attendance_begin(int rank, int nranks)
{
	const char *name = cc_setting(CC_SETTING_RUN);
	struct cc_attendee attendee = { .rank = rank };
	struct cc_saved_error earlier;
	struct cc_launcher_choice choice;

	if (!name || nranks < 2)
		return attendee;
	cc_choose_launcher(&choice);
	if (!choice.own || cc_claimed_rank(choice.own) != rank ||
	    cc_claimed_nranks(choice.own) != nranks)
		return attendee;
	earlier = cc_save_error();
	attendee.all = map(name);
	cc_restore_error(&earlier);
	if (attendee.all) {
		__atomic_add_fetch(&attendee.all[rank].begun, 1, __ATOMIC_RELAXED);
		__atomic_add_fetch(&attendee.all[rank].waiting, 1, __ATOMIC_RELAXED);
	}
	return attendee;
}

void cc_attendance_end(struct cc_attendee attendee, int err)
{
	if (!attendee.all)
		return;
	__atomic_sub_fetch(&attendee.all[attendee.rank].waiting, 1, __ATOMIC_RELAXED);
	/* Pairs with the acquire in cc_attendance_is_stuck(). */
	__atomic_add_fetch(&attendee.all[attendee.rank].succeeded, !err, __ATOMIC_RELEASE);
	munmap(attendee.all, BYTES);
}
