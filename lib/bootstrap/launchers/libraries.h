/* SPDX-License-Identifier: MIT */
/* The libraries that this process and its ancestors have loaded. */
#ifndef CC_BOOTSTRAP_LIBRARIES_H
#define CC_BOOTSTRAP_LIBRARIES_H

#include <limits.h>
#include <stdbool.h>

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
