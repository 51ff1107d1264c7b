/* SPDX-License-Identifier: MIT */
/*
 * How far each rank of `collcomm run` has got with its inits, in memory that the command shares. It
 * can then tell a rank that has done its part, or has none, from one that the others wait for.
 */
#ifndef CC_BOOTSTRAP_ATTENDANCE_H
#define CC_BOOTSTRAP_ATTENDANCE_H

#include "base/util.h"

#define CC_ATTENDANCE_NAME_MAX 64

/* Only inits of the whole job count. */
struct cc_attendance {
	uint32_t begun;
	uint32_t succeeded;
	uint32_t waiting; /* threads that are in one now */
};

/* For the command. @name is the value of COLLCOMM_RUN, even if NULL is returned. */
struct cc_attendance *cc_attendance_create(char name[CC_ATTENDANCE_NAME_MAX]);
/* Whether @waiter is in an init to which the rank that is @gone never came. */
bool cc_attendance_is_stuck(const struct cc_attendance *waiter, const struct cc_attendance *gone);

struct cc_attendee {
	struct cc_attendance *all; /* NULL: nobody counts this init */
	int rank;
};

struct cc_attendee cc_attendance_begin(int rank, int nranks);
void cc_attendance_end(struct cc_attendee attendee, int err);

#endif
