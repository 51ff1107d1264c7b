/* SPDX-License-Identifier: MIT */
#ifndef CC_MPI_REPORT_H
#define CC_MPI_REPORT_H

#pragma GCC visibility push(hidden)

/* Each line begins with it. */
extern int cc_mpi_world_rank;

/* Prints a line on stderr. */
__attribute__((format(printf, 1, 2))) void cc_mpi_warn(const char *format, ...);
/* Prints a line on stderr if COLLCOMM_DEBUG is set. */
__attribute__((format(printf, 1, 2))) void cc_mpi_debug(const char *format, ...);

#pragma GCC visibility pop

#endif
