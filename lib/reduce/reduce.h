/* SPDX-License-Identifier: MIT */
/* Arithmetic. Every instruction set gives the same bits, given the default floating-point mode. */
#ifndef CC_REDUCE_REDUCE_H
#define CC_REDUCE_REDUCE_H

#include "reduce/kernels.h"

struct cc_isa {
	const struct cc_kernels *kernels;
	const char *needs; /* the CPU's features, as /proc/cpuinfo spells them */
	bool (*usable)(void);
};

/* Those built for this architecture, best first, and then an empty entry. */
extern const struct cc_isa cc_isas[];

/* Finds the set called @name, or with NULL the best that this CPU runs. */
int cc_kernels_find(const char *name, const struct cc_kernels **kernels);

/* Fills a table for a fold of @count elements, from @period scales of @dtype. */
void cc_scales_fill(const struct cc_kernels *kernels, struct cc_scales *table, const void *scale,
		    const void *offset, size_t period, size_t count, enum collcomm_dtype dtype);

const char *cc_dtype_name(unsigned int dtype);
const char *cc_op_name(unsigned int op);

#endif
