/* SPDX-License-Identifier: GPL-2.0 */
/* For tests of the library on the module. */
#ifndef SUPPORT_MODULE_H
#define SUPPORT_MODULE_H

#include "calls.h"

/* Large enough for zero-copy on any host. */
#define LARGE (CC_MIB + 4000)

#define SKIP_WITHOUT_MODULE()                                           \
	do {                                                            \
		if (!has_module())                                      \
			SKIP(return, "it needs to open /dev/collcomm"); \
	} while (0)

/* In place of TEST_HARNESS_MAIN, for tests of the cache of reused buffers. */
#define MAIN_WITH_PIN_CACHE                                  \
	int main(int argc, char **argv)                      \
	{                                                    \
		set_variable("COLLCOMM_PIN_CACHE_MB", 1024); \
		return test_harness_run(argc, argv);         \
	}

/* Whether the module has DMA channels to take. */
bool has_channels(void);

/* One of the module's own counters for this rank, such as "pinned-bytes". */
long long module_counter(struct collcomm_comm *comm, const char *name);
long long ioctls_but_for_sleep(struct collcomm_comm *comm);

/* Fresh private pages, enough for a call of @bytes. */
char *map_room(size_t bytes);

/* Makes a checked call on new data, and returns whether it took the zero-copy path. */
bool goes_direct(struct rank *rank, struct call call);
#define GOES_DIRECT(rank, ...) goes_direct(rank, (struct call){ __VA_ARGS__ })
bool sum_goes_direct(struct rank *rank, char *memory, size_t bytes);

#endif
