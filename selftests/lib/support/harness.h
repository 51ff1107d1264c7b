/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's test harness, with time for a loaded host under a sanitizer. */
#ifndef SUPPORT_HARNESS_H
#define SUPPORT_HARNESS_H

#include <kselftest_harness.h>

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 180

/* clang-format off */
/* A fixture that only carries its variant, whose one field is a bool. */
#define PLAIN_FIXTURE(name, field)		\
	FIXTURE(name) {};			\
	FIXTURE_SETUP(name) {}			\
	FIXTURE_TEARDOWN(name) {}		\
	FIXTURE_VARIANT(name) { bool field; }

/* Its tests run twice: with ranks as processes, and as threads. */
#define RANKS_FIXTURE(name)				\
	PLAIN_FIXTURE(name, threads);			\
	FIXTURE_VARIANT_ADD(name, processes) { false };	\
	FIXTURE_VARIANT_ADD(name, threads) { true }
/* clang-format on */

#endif
