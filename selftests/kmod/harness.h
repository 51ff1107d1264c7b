/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's test harness, and the fixture that most tests use: a domain with two members. */
#ifndef KMOD_HARNESS_H
#define KMOD_HARNESS_H

#include <kselftest_harness.h>

#include "support.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 600

#define SEATS 8

/* clang-format off */
#define SKIP_UNLESS(condition, why)			\
	do {						\
		if (!(condition))			\
			SKIP(return, "needs " why);	\
	} while (0)

#define SKIP_WITHOUT_DEVICE() \
	SKIP_UNLESS(!access(DEVICE, R_OK | W_OK), DEVICE ": load collcomm.ko, and be in its group")

#define PAIR_FIELDS		\
	struct member owner;	\
	struct member peer

#define PAIR_SETUP()						\
	do {							\
		SKIP_WITHOUT_DEVICE();				\
		self->owner = create_domain(SEATS);		\
		self->peer = join_domain(&self->owner, 1);	\
	} while (0)

#define PAIR_FIXTURE(name)			\
	FIXTURE(name) { PAIR_FIELDS; };		\
	FIXTURE_SETUP(name) { PAIR_SETUP(); }	\
	FIXTURE_TEARDOWN(name) {}
/* clang-format on */

#endif
