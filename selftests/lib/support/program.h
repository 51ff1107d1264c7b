/* SPDX-License-Identifier: GPL-2.0 */
/* A random program of all calls, which each rank derives from one seed as it runs it. */
#ifndef SUPPORT_PROGRAM_H
#define SUPPORT_PROGRAM_H

#include "ranks.h"

#define PROGRAM_MAX_RANKS 6

struct program_terms {
	uint64_t seed;
	int steps;
	int victim; /* the rank that is killed on the way, or -1 */
};

/* A wrong result, or an error that the victim does not explain, ends the rank. */
void run_program(struct rank *rank, struct program_terms terms);

#endif
