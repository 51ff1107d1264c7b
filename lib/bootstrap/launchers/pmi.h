/* SPDX-License-Identifier: MIT */
/* The two protocols behind cc_launcher_exchange(), and what they must know of the process. */
#ifndef CC_BOOTSTRAP_PMI_H
#define CC_BOOTSTRAP_PMI_H

#include <limits.h>

#include "bootstrap/launchers/launcher_channel.h"

/* Our names in the launcher's store begin so. */
#define CC_PMI_KEY "collcomm"

/* These return -ENOENT only if they have said nothing to the launcher. */
int cc_pmi1_exchange(struct cc_launcher_data *data, uint64_t deadline);
int cc_pmix_exchange(struct cc_launcher_data *data, uint64_t deadline);

/* Finds a shared object of this process whose file's name starts with @prefix. */
bool cc_find_loaded(const char *prefix, char path[PATH_MAX]);
/* Likewise in the nearest ancestor that has one, of those that this user may look into. */
bool cc_find_in_ancestors(const char *prefix, char path[PATH_MAX]);

/* Whether an MPI library is in this process, started or not. */
bool cc_has_mpi(void);

/* Never called. Being weak, they are null unless the program was linked with an MPI. */
int MPI_Init(int *argc, char ***argv) __attribute__((weak));
int MPI_Init_thread(int *argc, char ***argv, int wanted, int *given) __attribute__((weak));

#endif
