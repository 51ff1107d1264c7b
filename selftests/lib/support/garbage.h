/* SPDX-License-Identifier: GPL-2.0 */
/* Seeded damage to what goes on a wire. */
#ifndef SUPPORT_GARBAGE_H
#define SUPPORT_GARBAGE_H

#include "oracle.h"

void fill_randomly(void *data, size_t size, uint64_t *state);
/* Gives a few aligned fields values at which checks tend to be wrong. They may have had them. */
void mutate(void *data, size_t size, uint64_t *state);

#endif
